"""What generated trace tells besides the flow, in the words of the generator's reports.tsv."""

import json
from collections import Counter

from support.programs import Program

# After the type and the address.
FACTS = {
    "ptwrite": ("value", "size"), "mwait": ("hints",), "sleep": ("c_state", "sub_state"),
    "wake": ("deepest_c_state",), "fault_address": ("value",), "interrupt": ("vector",),
    "pebs": ("data", "latency", "rax"),
}


def true_reports(capture):
    """Lines of thread, instructions so far and text, by thread."""
    folder = capture.path.parent / "told"
    Program("auxflow-synth")(*capture.encoding, "-o", folder / "again", "--truth", folder)
    rows = [line.split("\t") for line in (folder / "reports.tsv").read_text().splitlines()]
    return sorted(((int(tid), int(count), text) for tid, count, text in rows), key=lambda r: r[0])


def shown_reports(capture, *options):
    counts, reports = Counter(), []
    for line in capture.instructions("tid,ip", "--format", "jsonl", *options).splitlines():
        if '"kind"' not in line:
            counts[line[len('{"tid":'):line.index(",")]] += 1
            continue
        row = json.loads(line)
        kind = "pebs" if row["kind"] == "sample" else row.get("type", row["kind"])
        if kind not in ("cycles", "switch"):
            words = [kind, row.get("address", 0), *(row[key] for key in FACTS.get(kind, ()))]
            reports.append((row["tid"], counts[str(row["tid"])], " ".join(map(str, words))))
    return sorted(reports, key=lambda report: report[0])


def our_script(capture, *options):
    return Program("auxflow")("script", "-i", capture.path, "--symfs", capture.symfs,
                              *options).stdout
