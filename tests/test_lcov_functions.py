"""lcov has each function where it is defined, whatever its first instruction came from."""

import re

import pytest


@pytest.mark.parametrize("clang, flags", [
    (False, "-g"), (False, "-gdwarf-4"), (False, "-g -flto"), (False, "-g -gsplit-dwarf"),
    (True, "-g"), (True, "-gdwarf-4")])
def test_function_that_begins_with_inlined_code(auxflow, traced, clang, flags):
    run = traced("inlined_entry.c", "x86_64", "-O2", *flags.split(), clang=clang)
    records = auxflow("export", "lcov", *run.capture(), "--binary", "inlined_entry").stdout
    functions = {re.search(r"SF:.*/(.*)", record)[1]: re.findall(r"^FN(?:DA)?:.*", record, re.M)
                 for record in records.split("end_of_record\n")[:-1]}
    assert functions == {
        "inlined_entry.c": ["FN:4,score", "FN:9,main", "FNDA:1,score", "FNDA:1,main"],
        "inlined_entry.h": []}
