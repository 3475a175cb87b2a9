"""What an event takes on disk, and what recording adds to the job's memory."""

import struct
import tempfile
from pathlib import Path

from recording import MIXED, UNIFORM, WORKLOAD_COLUMNS, Workload, printed_after, recorders
from support.environments import python_of
from support.product import ROOT, SIMGPU, report
from support.tensorflow_jobs import cpu_bfc
from tables import header, row

RESIDENT = ROOT / "benchmarks" / "jobs" / "resident.py"
BLOCK, SEGMENT = 4096, 1
REAL_JOBS = {
    "Keras, graph": ("tensorflow", ROOT / "tests/tensorflow/jobs/keras_fit.py", "graph", 20),
    "Keras, eager": ("tensorflow", ROOT / "tests/tensorflow/jobs/keras_fit.py", "eager", 5),
    "PyTorch": ("torch", ROOT / "benchmarks/jobs/torch_pairs.py"),
}


def mib(kib: float) -> str:
    return f"{kib / 1024:.1f} MiB"


def events_in(folder: Path) -> int:
    pools = report(folder)["processes"][0]["pools"]
    return sum(2 * pool["allocations"] - pool["live_count"] for pool in pools)


def ring_bytes(folder: Path) -> int:
    """Every block of every segment, checkpoints and headers too. The ring must not have wrapped."""
    tape = next(folder.glob("*.tape")).read_bytes()
    headers = (struct.unpack_from("<QIH", tape, at) for at in range(0, len(tape), BLOCK))
    return BLOCK * sum(0 < chain < 1 << 56 and kind == SEGMENT for chain, _, kind in headers)


def beside_peers(workload: Workload, folder: Path) -> None:
    def resident(allocator: str, *python: str) -> float:
        return printed_after("resident", *python, RESIDENT, *workload.command(allocator))[-1]

    added = [
        resident(allocator, *python) - resident(allocator, python_of("benchmarks"))
        for allocator, python in recorders(folder).values()
    ]
    files = (next(folder.glob(f"{name}*")).stat().st_size for name in ("heaptrack", "memray"))
    sizes = (f"{size / (2 * workload.pairs):.1f}" for size in (ring_bytes(folder), *files))
    row(workload, *sizes, *map(mib, added))


def real_job(name: str, folder: Path) -> None:
    environment, *script = REAL_JOBS[name]
    settings = "env", *(f"{variable}={value}" for variable, value in cpu_bfc(1024).items())
    prefix = (SIMGPU,) if environment == "torch" else settings
    *preload, python = recorders(folder, str(environment))["oomtape"][1]
    *samples, _ = printed_after("resident", *preload, *prefix, python, RESIDENT, *script)
    events = events_in(folder)
    row(name, f"{events:,}", f"{ring_bytes(folder) / events:.1f}", mib(max(samples)))


def billion_events(folder: Path) -> None:
    workload = Workload(stacks=512, depth=15, live=2_000, pairs=500_001_000)
    allocator, python = recorders(folder)["oomtape"]
    *samples, _ = printed_after("resident", *python, RESIDENT, *workload.command(allocator))
    tape = next(folder.glob("*.tape")).stat().st_size / 1024
    header("events", "after a second", "halfway", "at most", "the tape", labels=0)
    memory = samples[0], samples[len(samples) // 2], max(samples), tape
    row(f"{events_in(folder):,}", *map(mib, memory))


def main() -> None:
    tools = "oomtape", "heaptrack", "memray"
    header(
        *WORKLOAD_COLUMNS, *(f"{what}, {tool}" for what in ("bytes", "memory") for tool in tools)
    )
    for workload in (UNIFORM[0], UNIFORM[2], UNIFORM[-1], *MIXED):
        with tempfile.TemporaryDirectory() as folder:
            beside_peers(workload, Path(folder))
    header("job", "events", "bytes an event", "the shim's memory")
    for name in REAL_JOBS:
        with tempfile.TemporaryDirectory() as folder:
            real_job(name, Path(folder))
    with tempfile.TemporaryDirectory() as folder:
        billion_events(Path(folder))
