"""`report` beside heaptrack_print, `report` from a cold start, and how every command scales."""

import os
import re
import tempfile
from dataclasses import replace
from pathlib import Path

import scaling
from command_cost import cost_of
from recording import MIXED, WORKLOAD_COLUMNS, Workload, recorders
from support.environments import python_of
from support.product import OOMTAPE, ROOT, SIMGPU, execute, record
from support.tensorflow_jobs import cpu_bfc
from tables import header, row

PAIRS = 2_000_000
WORKLOADS = (
    Workload(),
    Workload(threads=2, stacks=40, depth=15, live=200),
    Workload(stacks=8192, depth=80, live=20_000),
    *MIXED,
)
# Trains for 4,000 steps, and then asks for too much.
KERAS_JOB = f"""
import runpy, sys, tensorflow
sys.argv[1:] = "graph", "400"
runpy.run_path("{ROOT}/tests/tensorflow/jobs/keras_fit.py")
tensorflow.ones([1 << 28])
"""


def beside_heaptrack(folder: Path, workload: Workload) -> None:
    for name in ("oomtape", "heaptrack"):
        allocator, command = recorders(folder)[name]
        execute(*command, *workload.command(allocator), timeout=600, check=True)
    ours = cost_of(OOMTAPE, "report", folder, repeats=5)
    theirs = cost_of("heaptrack_print", next(folder.glob("heaptrack*")), repeats=5)
    cells = [
        f"{it.seconds:.3f} s, {it.cpu_seconds:.2f} s, {it.megabytes:.0f} MB"
        for it in (ours, theirs)
    ]
    row(workload, *cells, f"{theirs.seconds / ours.seconds:.1f}")


def files_read_for(folder: Path) -> set[Path]:
    """The tapes, each binary that they name, the debug files, and the analyzer's own."""
    tapes = list(folder.glob("*.tape"))
    texts = [tape.read_bytes() for tape in tapes] + [execute("ldd", OOMTAPE).stdout.encode()]
    named = {
        Path(os.fsdecode(path)) for it in texts for path in re.findall(rb"/[\w./+-]{8,200}", it)
    }
    files = {OOMTAPE, *tapes, *named, *Path("/usr/lib/debug").rglob("*.debug")}
    return set(filter(Path.is_file, files))


def evict(files: set[Path]) -> None:
    for path in files:
        with path.open("rb") as file:
            os.fdatasync(file)
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def from_cold(name: str, folder: Path) -> None:
    files = files_read_for(folder)
    cold = max(
        cost_of(OOMTAPE, "report", folder, repeats=1, before=lambda: evict(files)) for _ in range(3)
    )
    warm = cost_of(OOMTAPE, "report", folder)
    size = sum(tape.stat().st_size for tape in folder.glob("*.tape"))
    times = f"{cold.seconds:.2f} s", f"{cold.megabytes_read:.0f} MB", f"{warm.seconds:.2f} s"
    row(name, f"{size / 1e6:.1f} MB", *times, f"{warm.megabytes:.0f} MB")


def on_frameworks(folder: Path) -> None:
    header("job", "tape", "cold", "read from disk", "warm", "memory")
    record(folder / "torch", SIMGPU, python_of("torch"), ROOT / "examples/torch/eval_batch.py")
    from_cold("PyTorch", folder / "torch")
    job = python_of("torch"), ROOT / "tests/replay/jobs/torch_job.py", "full_ring"
    record(folder, SIMGPU, *job, env={"SIMGPU_MEMORY": "1G"}, timeout=600)
    from_cold("PyTorch, a full ring", folder / "full_ring")
    keras = python_of("tensorflow"), "-c", KERAS_JOB
    record(folder / "keras", *keras, env=cpu_bfc(256), timeout=600)
    from_cold("Keras", folder / "keras")


def main() -> None:
    header(*WORKLOAD_COLUMNS, "`report`", "`heaptrack_print`", "times as fast")
    for workload in WORKLOADS:
        with tempfile.TemporaryDirectory() as folder:
            beside_heaptrack(Path(folder), replace(workload, pairs=PAIRS))
    with tempfile.TemporaryDirectory() as folder:
        on_frameworks(Path(folder))
    scaling.main()


if __name__ == "__main__":
    main()
