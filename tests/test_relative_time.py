"""A time with + counts from the first time that `stats` shows."""

import json

import pytest

from support.flow import nanoseconds, seconds
from support.programs import TESTDATA

PT = (TESTDATA / "pt.data", "--symfs", TESTDATA / "symfs")


def start_of(auxflow, *capture):
    text = auxflow("stats", "--json", *capture).stdout
    return nanoseconds(json.loads(text, parse_float=str)["first_time"])


@pytest.mark.parametrize("text, first, last", [
    ("+10us,+0.0255ms", 10_000, 25_500), ("+0.00001,+25500NS", 10_000, 25_500),
    ("+.00001s,", 10_000, None), (",+0", 0, 0), ("+0,+3µs", 0, 3000)])
def test_a_relative_range_keeps_what_the_absolute_one_does(auxflow, text, first, last):
    start = start_of(auxflow, *PT)
    absolute = f"{seconds(start + first)},{'' if last is None else seconds(start + last)}"
    kept = auxflow("decode", *PT, "--time", text).stdout
    assert kept == auxflow("decode", *PT, "--time", absolute).stdout
    assert 0 < len(kept) < len(auxflow("decode", *PT).stdout)


def test_other_filters_do_not_move_the_start(auxflow):
    start = start_of(auxflow, *PT)
    for thread in auxflow.json("stats", *PT)["threads"]:
        arguments = ("stats", *PT, "--tid", thread["tid"], "--time")
        assert auxflow.json(*arguments, ",+90us") == auxflow.json(
            *arguments, f",{seconds(start + 90_000)}")


@pytest.mark.parametrize("text, said", [
    ("+2ms,+1ms", "ends before it starts"), ("9000,+1ms", "ends before it starts"),
    ("+1m,", "+1ms,+2.5ms"), ("+,", "no such range"), ("+1.2.3,", "no such range"),
    ("1ms,2ms", "+1ms,+2.5ms"), ("+99999999999999999999s,", "no such range")])
def test_a_bad_range_is_refused(auxflow, text, said):
    assert said in auxflow("stats", *PT, "--time", text, status=2).stderr
