"""`diff`: the change in each function, and where two flows part."""

from collections import Counter

import pytest

from support.hosted import ARCHITECTURES, marked_line

MIGRATING = ("--cpus", 2, "--slice", 5000)
DISTURBED = ("--enter-kernel", "--signals", 3, "--interrupts", 300, *MIGRATING)


@pytest.fixture(params=ARCHITECTURES)
def run(request, traced):
    def run(*flags, options=(), level="-O2"):
        program = traced("requests.c", request.param, level, "-g", *flags)
        return (*program.capture(*options), "--symfs", program.folder)
    return run


@pytest.fixture
def diff(auxflow):
    return lambda before, after, *options: auxflow.json("diff", *before, *after, *options)


def place(report):
    found = report["divergence"]
    return found and (found["function"], found["line"], found["call"])


CHECK = ("check", marked_line("requests.c", "check"))


def test_functions_are_those_of_stats_by_name(auxflow, diff, run):
    captures = {"before": run(), "after": run("-DODD=200", "-DEXTRA")}
    report = diff(*captures.values())
    for side, capture in captures.items():
        stats, counts = auxflow.json("stats", *capture), Counter()
        for function in stats["functions"]:
            counts[function["name"]] += function["instructions"]
        counts.pop(None, None)
        assert counts == {f["name"]: f[side] for f in report["functions"]
                          if f[side] and f["name"][0] != "["}
        assert report[side] == stats["instructions"]
    changes = [abs(f["after"] - f["before"]) for f in report["functions"]]
    assert changes == sorted(changes, reverse=True) and report["divergence"] is None
    text = auxflow("diff", *captures["before"], *captures["after"]).stdout
    assert [row.split()[3] for row in text.splitlines() if row.endswith(" repair")] == ["new"]


@pytest.mark.parametrize("flags, options", [
    (("-no-pie", "-Wl,-Ttext-segment=0x7000000"), ()), (("-Wl,-z,now",), ()),
    (("-DSHIFT=4090",), ()), ((), DISTURBED), ((), ("--no-timing", "--interrupts", 3))],
    ids=["address", "binding", "alignment", "kernel and signals", "interrupts"])
@pytest.mark.parametrize("function", ["handle", "main", "check"])
def test_only_the_programs_own_choices_count(diff, run, flags, options, function):
    before = run("-Wl,-z,lazy")
    report = diff(before, run(*flags, options=options), "--function", function)
    assert (report["divergence"], report["complete"]) == (None, True)
    report = diff(before, run("-DODD=200", *flags, options=options), "--function", function)
    assert place(report) == (*CHECK, 1 if function == "main" else 201)


def test_each_side_says_where_it_went(auxflow, diff, run):
    arguments = (run(level="-O0"), run("-DODD=200", level="-O0"))
    report = diff(*arguments, "--function", "handle")
    assert report["divergence"]["after"]["to"]["line"] == marked_line("requests.c", "call repair")
    assert report["divergence"]["before"]["to"]["line"] == CHECK[1] + 2
    assert "main" not in {f["name"] for f in report["functions"]}
    assert "part in call 201, at check " in auxflow("diff", *arguments[0], *arguments[1],
                                                    "--function", "handle").stdout


def test_a_branch_that_only_one_build_has_is_the_place(diff, run):
    report = diff(run(level="-O0"), run("-DEXTRA", level="-O0"), "--function", "handle")
    assert place(report) == ("handle", marked_line("requests.c", "extra"), 1)


def test_a_call_that_only_one_run_makes(diff, run):
    runs = run(), run("-DREQUESTS=301")
    for order, lacking in (runs, "before"), (runs[::-1], "after"):
        found = diff(*order, "--function", "handle")["divergence"]
        assert (found["function"], found["call"], found[lacking]) == ("handle", 301, None)


def test_threads_are_compared_whatever_their_schedule(auxflow, diff, run):
    before = run(options=(*MIGRATING, "--threads", 3))
    other = ("--cpus", 3, "--slice", 1700, "--threads", 3, "--seed", 5)
    assert diff(before, run(options=other), "--function", "handle")["divergence"] is None
    after = run("-DODD=200", options=other)
    calls = auxflow.json("latency", *after, "handle", "--top=900")["slowest"]
    threads = {call["tid"] for call in calls}
    odd_calls = [sorted(call["call"] for call in calls if call["tid"] == tid)[200]
                 for tid in threads]
    assert place(diff(before, after, "--function", "handle")) == (*CHECK, min(odd_calls))


@pytest.mark.parametrize("arch", ARCHITECTURES)
def test_a_coroutine_is_compared_after_it_has_waited_among_others(auxflow, diff, traced, arch):
    before, after = (traced("turns.c", arch, "-O1", "-g", *flags).capture()
                     for flags in ((), ("-DODD=5",)))
    report = diff(before, before, "--function", "lead")
    assert (report["divergence"], report["complete"]) == (None, True)
    assert place(diff(before, after, "--function", "lead")) == (
        "step", marked_line("turns.c", "odd"), 1)
    assert "between their waits" in auxflow("diff", *before, *after, "--function", "follow").stdout


def test_a_gap_is_no_divergence(auxflow, diff, run):
    lossy = ("--overflow", 150000)
    report = diff(run(), run(options=lossy), "--function", "handle")
    assert (report["divergence"], report["complete"]) == (None, False)
    assert report["left_out"]["after"] > 0
    assert place(diff(run(), run("-DODD=2", options=lossy), "--function", "main")) == (*CHECK, 1)
    assert "in its gaps" in auxflow("diff", *run(), *run(options=lossy), "--strict",
                                    status=3).stderr


def test_wrong_usage_is_explained(auxflow, run):
    capture = run()
    for arguments, complaint in [((), "two captures"),
                                 ((*capture, "--function", "handel"), "did you mean"),
                                 ((*capture, "--weight", "time"), "add --flamegraph")]:
        assert complaint in auxflow("diff", *capture, *arguments, status=2).stderr
    assert "overwrite the input" in auxflow("diff", *capture, run("-DEXTRA")[0], "-o",
                                            run("-DEXTRA")[0], status=1).stderr
