"""What recording adds to a PyTorch allocation, beside PyTorch's own history with all its stacks."""

import tempfile

from recording import REPEATS, printed_after
from support.environments import python_of
from support.product import ROOT, SHIM, SIMGPU
from tables import header, ratio, row

JOB = ROOT / "benchmarks" / "jobs" / "torch_pairs.py"
WORK = "`torch.empty`, 10 Python frames", "the same, 50 frames", "training a 36-layer network"


def main() -> None:
    job = SIMGPU, python_of("torch"), JOB
    with tempfile.TemporaryDirectory() as tapes:
        commands = (
            job,
            ("env", f"LD_PRELOAD={SHIM}", f"OOMTAPE_DIR={tapes}", *job),
            (*job, "history"),
        )
        rounds = [[printed_after("took", *each) for each in commands] for _ in range(REPEATS)]
    header("work", "plain", "oomtape adds", "PyTorch's history adds", "ratio")
    for index, work in enumerate(WORK):
        plain, ours, theirs = (
            min(run[index] for run in runs) for runs in zip(*rounds, strict=True)
        )
        times = (f"{time:,.0f} ns" for time in (plain, ours - plain, theirs - plain))
        row(work, *times, ratio(ours - plain, theirs - plain))
