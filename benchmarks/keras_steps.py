"""What recording adds to a step of Keras training, with the noise beside it. It needs perf."""

import contextlib
import os
import re
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from support.environments import python_of
from support.product import ROOT, SHIM, execute, recording
from support.tensorflow_jobs import cpu_bfc
from tables import header, percent_more, row

JOB = ROOT / "benchmarks" / "jobs" / "keras_epochs.py"
SECONDS = 20  # for each row
TURN_SECONDS = 0.12
PROFILE_SECONDS = 4


class Trainer(subprocess.Popen[str]):
    def __init__(self, variables: dict[str, object]) -> None:
        settings = {name: str(value) for name, value in {**cpu_bfc(1024), **variables}.items()}
        super().__init__(
            [python_of("tensorflow"), JOB],
            env={**os.environ, **settings},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            text=True,
        )

    def begin(self, work: str, steps: int) -> None:
        print(work, steps, file=self.stdin, flush=True)

    def step_seconds(self) -> float:
        assert self.stdout is not None
        return float(self.stdout.readline().split()[0])

    def train(self, work: str, steps: int) -> float:
        self.begin(work, steps)
        return self.step_seconds()


def percent_in_shim(trainer: Trainer, work: str, steps: int, data: Path) -> float:
    trainer.begin(work, steps)
    perf = "perf", "record", "--event=cpu-clock", "--freq=10000", "--no-buildid", "-o", data
    execute(*perf, f"--pid={trainer.pid}", "sleep", PROFILE_SECONDS, check=True)
    trainer.step_seconds()
    table = execute("perf", "report", "-i", data, "--sort=dso", check=True).stdout
    return sum(map(float, re.findall(rf"([\d.]+)% +{SHIM.name}", table)))


def compare(trainers: list[Trainer], work: str, data: Path) -> None:
    for trainer in trainers:
        trainer.begin(work, 3)
    for trainer in trainers:
        trainer.step_seconds()
    step = trainers[0].train(work, 3)
    times: list[list[float]] = [[], [], []]
    end = time.monotonic() + SECONDS
    while time.monotonic() < end:
        first = len(times[0])  # whoever goes first meets another's caches, so that rotates
        for turn in range(first, first + 3):
            times[turn % 3].append(trainers[turn % 3].train(work, 1 + int(TURN_SECONDS / step)))
    plain, control, recorded = times
    step = statistics.median(plain)
    share = percent_in_shim(trainers[2], work, 1 + int(PROFILE_SECONDS / step), data)
    changes = percent_more(recorded, plain), percent_more(control, plain)
    row(*work.split(), f"{step * 1e3:.1f} ms", *changes, f"{share:.2f}%")


def main() -> None:
    header("network", "mode", "a step", "recorded", "a second plain job", "shim's share", labels=2)
    with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as stack:
        settings: list[dict[str, object]] = [{}, {}, recording(folder)]
        trainers = [stack.enter_context(Trainer(each)) for each in settings]
        for network in ("convolutions", "transformer"):
            for mode in ("graph", "eager"):
                compare(trainers, f"{network} {mode}", Path(folder) / "perf.data")
