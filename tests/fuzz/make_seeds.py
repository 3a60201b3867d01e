"""Writes seeds. The others in seeds/ are inputs of the tests, and past findings.

usage: PYTHONPATH=tests python3 tests/fuzz/make_seeds.py

It needs dwp, and gcc for x86-64, aarch64 and arm.
"""

import bz2
import gzip
import io
import lzma
import re
import struct
import subprocess
import tarfile
import tempfile
import zipfile
from pathlib import Path

from support import bundle, elf, linked_kernel, perf_data
from support.go_table import go_table
from support.packets import BASE, OVERWRITE, Arm, Pt, words

HERE = Path(__file__).parent
KERNEL, MODULE, MADE = 0xFFFFFFFF81000000, 0xFFFFFFFFC0000000, 0xFFFFFFFFC0100000
LOOP = b"\x90\x75\xfd\xff\xe0"  # nop, jne back, jmp *%rax
KALLSYMS = f"{KERNEL:x} T _text\n{KERNEL + 3:x} t leave\n{MODULE:x} t work\t[a_b]\n".encode()
PERF_MAP = b"1000 3 LazyCompile:~first a.js\n1003 2 _ZN1a1bEv\n"
PROGRAM = """
int other(int);
static inline int twice(int n) { return other(n) + other(n + 1); }
int _ZN5space4workEi(int n) { return twice(n) + 1; }
#ifdef MORE
static void clean(int *n) { other(*n); }
static int guarded(int n) { __attribute__((cleanup(clean))) int m = n; return other(n); }
static void *resolve(void) { return guarded; }
static int chosen(int) __attribute__((ifunc("resolve")));
int _Z1fISt6vectorIiEEvT_(int n) { return chosen(n); }
#endif
"""


def compiled(machine, *options):
    with tempfile.TemporaryDirectory() as folder:
        small = "-Wl,-z,noseparate-code,-z,norelro,-z,max-page-size=16,-z,common-page-size=16"
        subprocess.run(
            [f"{machine}-linux-gnu{'eabihf' * (machine == 'arm')}-gcc",
             "-O2", "-shared", "-fPIC", "-nostdlib", "-fno-ident",
             small, f"-fdebug-prefix-map={folder}=.", *options, "-xc", "-", "-o", "code"],
            input=PROGRAM, text=True, cwd=folder, check=True,
        )
        if "-s" in options:
            subprocess.run([f"{machine}-linux-gnu-objcopy", "--add-gnu-debuglink=code", "code"],
                           cwd=folder, check=True)
        return Path(folder, "code").read_bytes()


def with_section(name, content):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "code").write_bytes(compiled("x86_64", "-s"))
        Path(folder, "content").write_bytes(content)
        subprocess.run(["x86_64-linux-gnu-objcopy", f"--add-section={name}=content", "code"],
                       cwd=folder, check=True)
        return Path(folder, "code").read_bytes()


def line_table(version):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "code").write_bytes(compiled("x86_64", f"-gdwarf-{version}"))
        subprocess.run(["x86_64-linux-gnu-objcopy", "--dump-section=.debug_line=lines", "code"],
                       cwd=folder, check=True)
        return Path(folder, "lines").read_bytes()


def split_dwarf(packaged):
    with tempfile.TemporaryDirectory() as folder:
        def run(command):
            subprocess.run(command.split(), input=PROGRAM, text=True, cwd=folder, check=True)

        run(f"x86_64-linux-gnu-gcc -O2 -fPIC -gdwarf-{4 if packaged else 5} -gsplit-dwarf "
            f"-fdebug-prefix-map={folder}=. -c -xc - -o part.o")
        run("x86_64-linux-gnu-gcc -shared -nostdlib -Wl,-n,--no-warn-rwx-segments part.o -o code")
        if packaged:
            run("dwp part.dwo -o code.dwp")
        code, part = (Path(folder, name).read_bytes()
                      for name in ("code", "code.dwp" if packaged else "part.dwo"))
        return code + b"\f" * (4 if packaged else 8) + part


def trampoline():
    vectors = bytes(0x400) + words(0xD51BD07E).ljust(0x400, b"\0")  # msr tpidrro_el0, x30
    exit_path = words(0x9280FFFE, 0xD61F03C0).ljust(0x800, b"\0")  # mov x30, #-0x800; br x30
    return elf.loadable({linked_kernel.LINKED: vectors + exit_path}, machine=elf.AARCH64)


def elf_of(*addresses, build_id=b""):
    """LOOP at each address, with program headers alone."""
    note = struct.pack("<III4s4s", 4, len(build_id), 3, b"GNU", build_id)
    start = 64 + 56 * (len(addresses) + 1)
    header = struct.pack("<4s3B9xHHIQQQIHHH6x", b"\x7fELF", 2, 1, 1, 2, 62, 1, 0, 64, 0, 0, 64, 56,
                         len(addresses) + 1)
    segments = [(4, 4, start, 0, 0, len(note), 0, 4)]
    segments += [(1, 5, start + len(note), at, 0, len(LOOP), len(LOOP), 1) for at in addresses]
    return header + b"".join(struct.pack("<II6Q", *each) for each in segments) + note + LOOP


def jitdump():
    def record(kind, time, body):
        return struct.pack("<IIQ", kind, 24 + len(body), time) + struct.pack("<II", 10, 11) + body

    def load(index):
        return record(0, index, struct.pack("<4Q", 0, BASE, len(LOOP), index) + b"f\0" + LOOP)

    move = record(1, 3, struct.pack("<5Q", 0, BASE, BASE + 64, len(LOOP), 1))
    return struct.pack("<6IQQ", 0x4A695444, 1, 40, 62, 0, 10, 0, 1) + load(1) + move + load(2)


def apk():
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        archive.writestr(zipfile.ZipInfo("lib/a.so"), compiled("aarch64", "-s"))
    return content.getvalue()


def archives():
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as tar:
        for name, kind, target in [("a/data", tarfile.REGTYPE, ""),
                                   ("a/b", tarfile.SYMTYPE, "../.."),
                                   ("c", tarfile.LNKTYPE, "a/data")]:
            member = tarfile.TarInfo(name)
            member.type, member.linkname, member.size = kind, target, 0 if target else 16
            tar.addfile(member, io.BytesIO(b"PERFILE2\x10".ljust(16, b"\0")))
    plain = packed.getvalue()[:3072]
    return {"tar": plain, "tar-gz": gzip.compress(plain, mtime=0), "tar-bz2": bz2.compress(plain),
            "xz": lzma.compress(b"PERFILE2\x10".ljust(16, b"\0"))}


def code_files():
    return {
        "x86-64": b"\0" + compiled("x86_64", "-fcf-protection", "-Wl,-z,ibtplt"),
        "x86-32-stripped": b"\0" + compiled("x86_64", "-m32", "-s"),
        "aarch64": b"\0" + compiled("aarch64", "-mbranch-protection=bti"),
        "dwarf": b"\1" + compiled("x86_64", "-g"),
        "dwarf-zstd": b"\1" + compiled("x86_64", "-g", "-Wl,--compress-debug-sections=zstd"),
        "go": b"\0" + with_section(".gopclntab", go_table(18, 0x300, {0: "a.b", 8: "c"}, 16)),
        "debugdata": b"\0" + with_section(".gnu_debugdata", lzma.compress(compiled("x86_64"))),
        "ifunc-and-pad": b"\0" + compiled("x86_64", "-fexceptions", "-DMORE"),
        "arm": b"\0" + compiled("arm", "-fexceptions", "-DMORE"),
        "dwo": b"\x09" + split_dwarf(packaged=False),
        "dwp": b"\x09" + split_dwarf(packaged=True),
        "trampoline": b"\x0a" + trampoline(),
        "line-table-4": b"\6" + line_table(4),
        "line-table-5": b"\6" + line_table(5),
        "kallsyms": b"\2" + KALLSYMS,
        "perf-map": b"\3" + PERF_MAP,
        "apk": b"\7" + apk(),
        "vmlinux": b"\x08" + linked_kernel.vmlinux(),
        "module": b"\x08" + linked_kernel.module(),
        "jitdump": b"\4" + jitdump(),
        "x86-code": b"\5\0" + LOOP + b"\xe8\0\0\0\0\x48\x8b\x44\x24\x08\xc5\xf8\x77\xc3",
        "a64-code": b"\5\3" + struct.pack("<3I", 0x54FFFFE1, 0x94000003, 0xD65F03C0),
    }


def other_decoders():
    bts = b"".join(struct.pack("<3Q", BASE + source, BASE + target, 0)
                   for source, target in [(1, 0), (1, 0), (3, 12), (13, 8), (8, 0), (1, 0)])
    spe = struct.pack("<BQ BH BH BB BI BQ BH BBQ BQ", 0xB0, BASE, 0x98, 9, 0x52, 2, 0x49, 1, 0x64,
                      11, 0xB2, 64, 0x53, 1, 0x20, 0xB1, BASE, 0x71, 1000)
    sync, address = bytes(5) + b"\x80\x08", struct.pack("<I", BASE)
    arm = Arm.start() + Arm.atoms("ENEE") + Arm.address(BASE + 12)
    return {
        "bts": b"\0\0" + bts,
        "bts-snapshots": b"\0\x80" + bts[:96] + bts[48:],
        "spe": b"\1\x10" + spe * 2,
        "etm3": b"\2\0" + sync + b"\x20" + address + b"\x88\xc4\x88\x07\x84",
        "ptm": b"\3\0" + sync + address + b"\x20\x84\x86\x84\x07\x84",
        "ptm-frames": b"\3\x40" + Arm.frames(sync + address + b"\x20\x84\x86\x84\x07\x84"),
        "bare-pt": b"\4\0" + Pt.start() + Pt.tnt("TNT") + Pt.tip(BASE) + Pt.DISABLE,
        "bare-etr": b"\5\0" + Arm.frames(arm),
        "trace-port": b"\5\0" + b"\0\xff\xff\xff\x7f\xff\x7f" + Arm.frames(arm),
        "bare-cortex-m": b"\6\xf1" + bytes(11) + b"\x80\1\0\x83\0\x10\0\0\0\xf7\7\x96\2\xf7",
        "dstream": b"\5\xf0" + (b"\xff\xff\xff\x7f" + Arm.frames(arm)).ljust(508, b"\0")
        + b"\x20\0\0\0" + Arm.frames(arm),
        "fed-etr": b"\5\3" + Arm.frames(arm),
        "bare-trbe": b"\6\0" + arm,
    }


def texts():
    autofdo = "1\n10-2a:5\n0\n1\n2a->10:4\n// build_id: 0xabcd\n// base: file\n"
    profgen = "2\n0-8:1\n10-2a:5\n1\n2a->10:4\n"
    bolt = "F abcd:10 abcd:2a 5\nB 2a X:0 4 0\n"
    seeds = {
        "autofdo": f"\0{autofdo}\f{autofdo}",
        "llvm-profgen": f"\0{profgen}\f{profgen}",
        "bolt": f"\0{bolt}\f{bolt}",
        "itrace": "\1i100usbcrxwope-o-lg16l8s10",
        "time-percent": "\1" "10%/2,30%-40.5%\fbe",
        "script-fields": "\2hw:comm,tid,time,ip,sym\f+addr,-dso",
        "fields": "\3time,cpu,comm,kind,ip,to_sym,asm\f\5",
    }
    return {name: text.encode() for name, text in seeds.items()}


def pack_folder():
    names = re.findall(r'^\t"(.*)",$', (HERE / "pack_folder.c").read_text(), re.M)
    event = perf_data.Event(config=0x2001, flags=perf_data.SAMPLE_ID_ALL,
                            sample_type=perf_data.TID | perf_data.TIME)
    perf = perf_data.Recording(event, attr_size=64)

    def mapped(name, start, offset=0, misc=perf_data.KERNEL):
        body = perf.pack("iiQQQ", 10, 11, start, 4096, offset) + perf_data.padded(name)
        return perf.kernel(perf_data.MMAP, body, misc)

    def poke(address, old, new):
        body = perf.pack("QHH", address, len(old), len(new)) + old + new
        return perf.kernel(perf_data.TEXT_POKE, body + bytes(-len(body) % 8))

    def pack(files, records, *starts):
        trace = Pt.sync() + Pt.MODE_64 + b"".join(
            b"\xd1" + perf.words(start) + Pt.tnt("TN") + Pt.DISABLE for start in starts)
        data = perf.pipe(perf.pt_info(per_cpu=0, switches=0), perf.comm("a"), *records,
                         perf.aux(size=len(trace), time=2000), perf.auxtrace(trace, cpu=-1, tid=11))
        files = {"data": data, **files}
        assert set(files) <= set(names)
        return b"\f\f\f\f".join(files.get(name, b"") for name in names)

    build_id = b"\xab\xcd"
    kernel = [mapped("[kernel.kallsyms]_text", KERNEL, KERNEL), mapped("/a-b.ko", MODULE),
              perf.build_id("[kernel.kallsyms]", build_id)]
    made = perf.kernel(perf_data.KSYMBOL, perf.pack("QIHH8s", MADE, len(LOOP), 2, 0, b"made"))
    program = elf_of(BASE, build_id=build_id)
    kcore, cached = elf_of(KERNEL, MODULE), "[kernel.kcore]/abcd/0/"
    return {
        "program": pack(
            {"data.0": mapped("/fuzzed/other", BASE, program.index(LOOP), perf_data.USER),
             "binary_cache/build_id_list": b"0xabcd0000=fuzzed/code\n",
             "binary_cache/fuzzed/code": program},
            [perf.build_id("/fuzzed/other", build_id)], BASE),
        "jit": pack({"binary_cache/fuzzed/jit-10.dump": jitdump()},
                    [mapped("/fuzzed/jit-10.dump", 1 << 20, 0, perf_data.USER)], BASE, BASE + 64),
        "perf-map": pack({"binary_cache/tmp/perf-10.map": PERF_MAP}, [perf.mmap("//anon")], BASE),
        "kcore": pack({"kcore_dir/kcore": kcore, "kcore_dir/kallsyms": KALLSYMS},
                      [*kernel, poke(KERNEL, b"\xcc", b"\x90"), made, poke(MADE, b"", LOOP)],
                      KERNEL, MODULE, MADE),
        "cached-kcore": pack({cached + "kcore": kcore, cached + "kallsyms": KALLSYMS,
                              cached + "modules": f"a_b 4096 0 - Live {MODULE:#x}\n".encode()},
                             kernel, KERNEL, MODULE),
        "vmlinux": pack({"binary_cache/vmlinux": elf_of(KERNEL - (2 << 20), build_id=build_id),
                         "binary_cache/kallsyms": KALLSYMS}, kernel, KERNEL),
    }


def pt_decoder():
    laps = [Pt.sync(BASE) + Pt.tnt(results) + Pt.tnt("TTT") * 8 for results in ("T", "TT", "TTT")]
    return {"overlapping-snapshots": b"\xc0" + laps[0] + laps[1] * 2 + laps[2]}


def etm_decoder():
    kernel = 2**64 - BASE
    return {"kernel": b"\0" + Arm.start(kernel) + Arm.atoms("ENEE") + Arm.address(kernel + 12)}


def saved_code():
    """What recorders save about code, and an address filter."""
    perf = perf_data.Recording(perf_data.Event(flags=perf_data.SAMPLE_ID_ALL), attr_size=64)

    def sized(data):
        return perf.pack("I", len(data)) + data

    def field(number, data):
        return bytes([number << 3 | 2, len(data)]) + data

    info = perf.pack("8xQI4xQ72xI4xQQ", 0xAB, len(LOOP), 12, 1, 0, 8)
    arrays = perf.pack("QI", MADE, len(LOOP)) + LOOP
    perf.features = {
        25: perf.pack("IIIQ", 1, len(info), len(arrays), 0x19) + info + arrays,
        128: sized(b"/a\0" + perf.pack("IQIQI", 2, 0, 1, 0, 4) + b"f\0" + bytes(8)),
        132: sized(field(1, b"/b") + b"\x10\2\x18\0" + field(6, b"\x08\0")
                   + field(4, b"\x08\0\x10\4" + field(3, b"g"))),
    }
    ranges = perf_data.padded("filter 0x10/0x20@/a,stop 0xffff0000/0x30")
    settings = perf.pt_info(length=16)[8:] + perf.words(len(ranges)) + ranges
    program = perf.pack("QIHH", MADE, len(LOOP), 1, 0) + perf_data.padded("bpf_prog_ab" + "0" * 14)
    return perf.pipe(perf.record(perf_data.AUXTRACE_INFO, settings), perf.mmap("/a"),
                     perf.mmap("/b"), perf.kernel(perf_data.KSYMBOL, program),
                     perf.record(perf_data.KERNEL_SYMBOL, sized(KALLSYMS)))


def perf_reader():
    sampled = perf_data.Event(0, 0, sample_type=perf_data.IDENTIFIER | perf_data.BRANCH_STACK,
                              ids=(2,), branch_sample_type=1 << 17)
    perf = perf_data.Recording(perf_data.Event(), sampled)
    laps = [perf.aux(4096, 16, OVERWRITE), perf.aux(16, 16, OVERWRITE)]
    return {"saved-code": saved_code(), "spe-snapshots": perf.pipe(
        perf.auxtrace_info(4, 2, 2, perf_data.TRACE_PMU, 0), perf.sample(bytes(8), event=1),
        *perf.compressed(laps), perf.auxtrace(bytes(32), 4080))}


def snapshot_reader():
    files = [
        "[snapshot]\nversion=1.0\n[device_list]\n0=a\n1=b\n2=c\n[trace]\nmetadata=t\n",
        "[trace_buffers]\nbuffers=x\n[x]\nname=x\nfile=d\n[source_buffers]\netm (stream:0)=x\n"
        "[core_trace_sources]\ncpu=@ap:1 ; by location\n",
        "[device]\nname=cpu\nclass=core\ntype=Cortex-M4\n[dump]\nfile=d\nspace=S\naddress=0\n",
        "[device]\nname=etm\nclass=trace_source\ntype=ETM3.5\nlocation=ap:1\n"
        "[regs]\nETMCR(id:0)=0\nETMCCER=0\nETMIDR=0\n",
        "[device]\nname=itm\nclass=trace_source\ntype=ITM\n[regs]\nCONTROL_REGISTER=0x10000\n",
        "trace",
    ]
    return {"locations-and-streams": "\f".join(files).encode()}


def bundle_reader():
    return {name: b"\f".join(content.replace(b"\f", b"\r")
                             for content in bundle.files(bundle.index(name == "per-cpu")).values())
            for name in ("per-cpu", "per-thread")}


if __name__ == "__main__":
    for target in (archives, code_files, other_decoders, texts, pack_folder, pt_decoder,
                   etm_decoder, perf_reader, bundle_reader, snapshot_reader):
        folder = HERE / "seeds" / target.__name__
        folder.mkdir(exist_ok=True)
        for name, content in target().items():
            (folder / name).write_bytes(content)
