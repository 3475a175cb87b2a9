"""seeds.py READER FOLDER: fills a fuzz target's first corpus from programs that it runs."""

import random
import re
import struct
import subprocess
import sys
import tempfile
from pathlib import Path

from logs import simulated
from support.cores import kernel_core
from support.product import BUILD, SIMGPU, execute, oomtape, record, recording

EXAMPLES = [[BUILD / "examples" / name] for name in ("eval_batch", "pinned_pool", "null_output")]
SCENARIOS = ["stream_ordered", "graph", "virtual", "back_off", "flush_and_retry", "crowded"]
JOBS = EXAMPLES + [[BUILD / "tests" / "driver_job", scenario] for scenario in SCENARIOS]
PT_LOAD = 1
ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"


def squeeze_zeros(content):
    """The inverse of expand_zeros in exercise.h."""
    records = re.findall(rb"(.{0,65534}?)(\0{12,65535}|.\Z)", content + bytes(12), re.DOTALL)
    return b"".join(struct.pack("<HH", len(text), len(zeros)) + text for text, zeros in records)


def without_ballast(core):
    """Blanks what the reader never looks at: all memory but the tape and the stack's top."""
    content = bytearray(core)
    (table,), (count,) = struct.unpack_from("<Q", core, 32), struct.unpack_from("<H", core, 56)
    for index in range(count):
        kind, _, offset, address, _, size = struct.unpack_from("<IIQQQQ", core, table + 56 * index)
        is_stack = address >> 32 >= 0x7FFC and size > 1 << 16
        if (
            kind == PT_LOAD
            and not is_stack
            and not core.startswith((b"OOMTAPE", b"\x7fELF"), offset)
        ):
            content[offset : offset + size] = bytes(size)
    return bytes(content)


def tapes(scratch):
    for job in JOBS:
        record(scratch, SIMGPU, *job)
    return [squeeze_zeros(tape.read_bytes()) for tape in scratch.glob("*.tape")]


def packs(scratch):
    seeds, pack = [], scratch / "seed.pack"
    for number, job in enumerate(JOBS):
        oomtape("run", "-o", scratch / str(number), "--", SIMGPU, *job)
        # Without paths, the target opens no binaries.
        packed = oomtape("pack", scratch / str(number), "--no-paths", "--force", "-o", pack)
        assert packed.returncode == 0, packed.stderr
        contents = [
            subprocess.check_output(["zstd", "-d"], input=ZSTD_MAGIC + frame)
            for frame in pack.read_bytes().split(ZSTD_MAGIC)[1:]
        ]
        seeds += [pack.read_bytes(), b"\nFRAME\n".join(contents)]
    return map(squeeze_zeros, seeds)


def cores(scratch):
    seeds = []
    for variables in ({}, recording(scratch)):
        core = kernel_core(scratch, SIMGPU, *EXAMPLES[-1], env=variables)
        core.write_bytes(without_ballast(core.read_bytes()))
        assert execute("zstd", core).returncode == 0
        for path in list(scratch.glob("core*")):
            seeds.append(squeeze_zeros(path.read_bytes()))
            path.unlink()
    return seeds


def logs(_scratch):
    dumps = [simulated.bfc_failure(random.Random(1), name).text for name in simulated.DIALECTS]
    return [text.encode() for text in (*dumps, simulated.torch_failure())]


if __name__ == "__main__":
    reader, folder = sys.argv[1], Path(sys.argv[2])
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        make = {"tape": tapes, "pack": packs, "core": cores, "log": logs}[reader]
        for number, seed in enumerate(make(Path(scratch))):
            (folder / f"seed-{number}").write_bytes(seed)
