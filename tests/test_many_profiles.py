"""A profile for each binary, profiles from SPE, and sums of coverage and of folded stacks."""

import json
import re
from collections import Counter

import pytest

from support.hosted import tool
from support.programs import TESTDATA

PT = (TESTDATA / "pt.data", "--symfs", TESTDATA / "symfs")


@pytest.mark.parametrize("name", ["autofdo", "llvm-profgen", "bolt", "lcov", "drcov"])
def test_each_binary_gets_the_profile_that_it_gets_alone(auxflow, tmp_path, name):
    listed = auxflow("export", name, *PT, "--binary", "all", "-o", tmp_path / "new/folder").stdout
    files = {binary: path for path, binary, _ in (line.split("\t") for line in listed.splitlines())}
    assert files.keys() == {"/x86_64/sorter", "/x86_64/machine", "/x86_64/search"}
    assert {str(path) for path in (tmp_path / "new/folder").iterdir()} == set(files.values())
    for binary, path in files.items():
        assert open(path, "rb").read() == auxflow("export", name, *PT, "--binary", binary,
                                                  text=False).stdout


def test_calls_between_binaries_are_in_both_profiles(auxflow, traced, tmp_path):
    capture = traced("counts.c", "x86_64", "-O1", "-no-pie").capture()
    auxflow("export", "bolt", *capture, "--binary", "all", "-o", tmp_path)
    for binary in "counts", "libc.so.6":
        alone = auxflow("export", "bolt", *capture, "--binary", binary).stdout
        assert "B X:0" in alone and (tmp_path / f"{binary}.bolt").read_text() == alone
    result = auxflow("export", "lcov", *capture, "--binary", "all", "-o", tmp_path, status=None)
    assert "left out: /bin/counts has no source lines" in result.stderr


def test_all_needs_a_folder(auxflow, tmp_path):
    assert "-o DIR" in auxflow("export", "bolt", *PT, "--binary", "all", status=2).stderr
    (tmp_path / "file").touch()
    auxflow("export", "bolt", *PT, "--binary", "all", "-o", tmp_path / "file", status=1)
    assert "no instructions match" in auxflow("export", "bolt", *PT, "--binary", "all", "--tid", 1,
                                              "-o", tmp_path, status=1).stderr


@pytest.fixture(scope="module")
def sampled(traced, synth):
    program = traced("counts.c", "aarch64", "-O1", "-gdwarf-4", "-no-pie", "-Wl,-q", clang=True)
    synth("encode", "--trace", "spe", "--loads", "-o", program.folder / "spe.data",
          program.folder / "run")
    return program, (program.folder / "spe.data", "--symfs", program.symfs)


def test_bolt_has_the_sampled_branches(auxflow, sampled, tmp_path):
    program, capture = sampled
    taken, missed = Counter(), Counter()
    listing = auxflow("decode", *capture, "--format", "jsonl").stdout
    for row in map(json.loads, listing.splitlines()):
        if row.get("operation") == "branch" and "not_taken" not in row["events"]:
            edge = int(row["address"], 16), int(row["to"], 16)
            if max(edge) < 0x500000:
                taken[edge] += 1
                missed[edge] += "mispredicted" in row["events"]
    auxflow("export", "bolt", *capture, "-o", tmp_path / "profile")
    text = (tmp_path / "profile").read_text()
    assert {(int(start, 16), int(end, 16)): (int(count), int(misses)) for start, end, count, misses
            in re.findall(r"^B (\w+) (\w+) (\d+) (\d+)$", text, re.M)} == {
        edge: (taken[edge], missed[edge]) for edge in taken}
    assert auxflow("merge", tmp_path / "profile").stdout == text
    tool("perf2bolt-19", program.binary, "--aggregate-only", "--pa", "-p", tmp_path / "profile",
         "-o", tmp_path / "out")
    loops = re.findall(r"^1 rebuild \w+ 1 rebuild \w+ \d+ (\d+)$", (tmp_path / "out").read_text(),
                       re.M)
    assert max(map(int, loops)) == max(taken.values())


def test_llvm_profgen_finds_the_sampled_loop(auxflow, sampled, tmp_path):
    program, capture = sampled
    auxflow("export", "llvm-profgen", *capture, "-o", tmp_path / "profile")
    text = tool("llvm-profgen-19", f"--unsymbolized-profile={tmp_path / 'profile'}",
                f"--binary={program.binary}", "--format=text", "--output=-")
    # The generator samples one branch in 16, and the loop runs 7,000 times.
    assert re.search(r"^rebuild:.*\n( .*\n)* 3(\.\d+)?: 43[78]$", text, re.M)


def test_folded_stacks_add_up(auxflow, tmp_path):
    def weights(text):
        return Counter({stack: int(weight) for stack, weight in re.findall(r"(.*) (\d+)", text)})

    early, late = tmp_path / "early", tmp_path / "late"
    auxflow("export", "folded", *PT, "--time", ",+100us", "-o", early)
    auxflow("export", "folded", *PT, "--time", "+50us,", "-o", late)
    whole = weights(early.read_text()) + weights(late.read_text())
    late.write_bytes(b"\xef\xbb\xbf" + late.read_bytes().replace(b"\n", b"\r\n\r\n"))
    merged = auxflow("merge", early, late).stdout
    assert weights(merged) == whole and len(merged.splitlines()) == len(whole)
    late.write_text(f"F 1;{'deep;' * 100_000}end 7\n")
    assert auxflow("merge", late, late).stdout == late.read_text().replace(" 7", " 14")


def test_coverage_adds_up_as_lcov_does_it(auxflow, tmp_path):
    def facts(text):
        return {re.search("SF:.*", record)[0]: sorted(record.strip().splitlines())
                for record in text.split("end_of_record") if record.strip()}

    paths = [tmp_path / f"{name}.info" for name in ("sorter", "search", "part")]
    auxflow("export", "lcov", *PT, "--binary", "sorter", "-o", paths[0])
    auxflow("export", "lcov", *PT, "--binary", "search", "-o", paths[1])
    auxflow("export", "lcov", *PT, "--binary", "sorter", "--time", ",+100us", "-o", paths[2])
    theirs = tool("lcov", "-q", "--rc", "lcov_branch_coverage=1",
                  *(word for path in paths for word in ("-a", path)))
    ours = auxflow("merge", *paths).stdout.replace("BRF:0\nBRH:0\n", "")
    assert facts(ours) == facts(theirs)


@pytest.mark.parametrize("text, complaint", [
    ("a;b 12", "line 1"), ("a;b 1\na;c\n", "line 2"), ("a;b -1\n", "line 1"), ("", "line 1"),
    ("a;b 1\nB 2a 10 4 0\n", "line 2"),
    ("TN:\nSF:a.c\nDA:1,2\n", "line 4"), ("SF:a.c\nDA:1\nend_of_record\n", "line 2"),
    ("SF:a.c\nDA:1,1\nend_of_record\n", "another format")])
def test_merge_refuses_what_is_cut_or_mixed(auxflow, tmp_path, text, complaint):
    (tmp_path / "good").write_text("a;b 1\n")
    (tmp_path / "bad").write_text(text)
    assert complaint in auxflow("merge", tmp_path / "good", tmp_path / "bad", status=1).stderr
