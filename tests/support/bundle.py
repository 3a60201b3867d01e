"""The files of lldb's trace bundles."""

import json
import struct

from support import elf, perf_data
from support.packets import Pt

LOADED = 0x500000
ZERO = 2**64 - 1000  # so the time is the counter's value less 1000
CODE = elf.loadable({0x1000: b"\x90\x0f\x05"}, build_id=bytes(range(20)))
UUID = "00010203-0405-0607-0809-0A0B0C0D0E0F-10111213"


def time_at(time):
    return Pt.PSB + b"\x19" + (time + 1000).to_bytes(7, "little") + Pt.PSBEND


def run_at(time, start):
    return time_at(time) + Pt.MODE_64 + Pt.enable(LOADED + start) + Pt.DISABLE


def switch(time, leaving, arriving):
    def record(misc, other, own):
        return struct.pack("<IHH4iQ", perf_data.SWITCH_CPU_WIDE, misc, 32, 10, other, 10, own, time)

    return record(perf_data.BIT_13, arriving, leaving) + record(0, leaving, arriving)


def index(per_cpu):
    process = {"pid": 10, "threads": [{"tid": 11}],
               "modules": [{"file": "m", "systemPath": "gone", "loadAddress": hex(LOADED),
                            "uuid": UUID}]}
    content = {"type": "intel-pt", "processes": [process],
               "cpuInfo": {"vendor": "GenuineIntel", "family": 6, "model": 85, "stepping": 4},
               "tscPerfZeroConversion": {"timeMult": 1, "timeShift": 0, "timeZero": ZERO}}
    if per_cpu:
        content["cpus"] = [{"id": 3, "iptTrace": "t", "contextSwitchTrace": "s"}]
    else:
        process["threads"][0]["iptTrace"] = "t"
    return content


def files(content):
    return {"trace.json": json.dumps(content).encode(), "t": run_at(5000, 0) + run_at(7000, 1),
            "s": switch(4000, 0, 11) + switch(6000, 11, 12) + switch(8000, 12, 0), "m": CODE}


def write(folder, content):
    folder.mkdir(exist_ok=True)
    for name, data in files(content).items():
        (folder / name).write_bytes(data)
    return folder
