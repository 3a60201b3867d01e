"""Runs `info` and `dump` on bytes, for the tests of the readers."""

import re
import resource


def rings(info):
    return [(r["cpu"], r["tid"], r["aux_records"], r["bytes"]) for r in info["rings"]]


def samples(info):
    return [event["samples"] for event in info["events"]]


def memory_cap(auxflow):
    """Options that run it in 1 GB of address space, unless a sanitizer needs terabytes of that."""
    if re.search(rb"__[at]san_init", auxflow.path.read_bytes()):
        return {}
    return {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_AS, (1024000000,) * 2)}


class Reader:
    def __init__(self, auxflow, folder):
        self.auxflow = auxflow
        self.path = folder / "input.data"

    def write(self, data):
        self.path.write_bytes(data)
        return self.path

    def info(self, data, **options):
        return self.auxflow.json("info", self.write(data), **options)

    def text(self, data):
        return self.auxflow("info", self.write(data)).stdout

    def lines(self, data, kind="[A-Z][A-Z_0-9]+"):
        """The lines of the dump that are records of that kind."""
        text = self.auxflow("dump", self.write(data)).stdout
        return re.findall(rf"^0x[0-9a-f]+ (?:\+ )?{kind}\b.*", text, re.MULTILINE)

    def refusal(self, data, **options):
        message = self.auxflow("info", self.write(data), status=1, **options).stderr
        assert str(self.path) in message
        return message
