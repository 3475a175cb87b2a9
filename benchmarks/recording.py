"""What recording adds to an allocation and its free, beside heaptrack and memray."""

import functools
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from support.environments import python_of
from support.product import BUILD, SHIM, execute
from support.tensorflow_jobs import TensorFlow
from tables import header, ratio, row

REPEATS = 3


@functools.cache
def loading_bfc() -> str:
    tensorflow = TensorFlow("tensorflow")
    return f"library.load_bfc(b'{tensorflow.library}', b'{tensorflow.version}'); "


@dataclass(frozen=True)
class Workload:
    threads: int = 1
    stacks: int = 512
    depth: int = 32
    live: int = 1
    pairs: int = 500_000
    mixed: bool = False

    def __str__(self) -> str:
        kind = "mixed" if self.mixed else "uniform"
        return f"{kind} | {self.threads} | {self.stacks:,} | {self.depth} | {self.live:,}"

    def command(self, allocator: str) -> list[str]:
        """The arguments of a Python that prints the CPU seconds taken."""
        numbers = (self.pairs, self.threads, self.stacks, self.depth, self.live)
        script = (
            "import ctypes; "
            f"library = ctypes.CDLL('{BUILD}/benchmarks/libpairs.so', ctypes.RTLD_GLOBAL); "
            f"{loading_bfc() if allocator == 'bfc' else ''}"
            f"pairs = library.{'mixed_pairs' if self.mixed else 'pairs'}; "
            f"pairs.restype = ctypes.c_double; print('took', pairs(b'{allocator}', *{numbers}))"
        )
        return ["-c", script]


WORKLOAD_COLUMNS = "frames", "threads", "stacks", "depth", "live"
UNIFORM = (
    Workload(),
    Workload(threads=2),
    Workload(threads=8),
    Workload(stacks=40, depth=15, live=200),
    Workload(stacks=8192, depth=80, live=20_000, pairs=300_000),
)
MIXED = (
    Workload(stacks=300, depth=45, live=2_000, pairs=300_000, mixed=True),
    Workload(threads=4, stacks=2_000, depth=60, live=500, pairs=300_000, mixed=True),
)


def recorders(output: Path, environment: str = "benchmarks") -> dict[str, tuple[str, list[str]]]:
    """The allocator that each one sees, and the command line of a Python under it."""
    python = python_of(environment)
    packages = min(Path(python_of("benchmarks")).parents[1].glob("lib/python3*/site-packages"))
    memray = ["-m", "memray", "run", "--native", "--force", "-o", f"{output}/memray"]
    return {
        "oomtape": ("driver", ["env", f"LD_PRELOAD={SHIM}", f"OOMTAPE_DIR={output}", python]),
        "heaptrack": ("malloc", ["heaptrack", "-o", f"{output}/heaptrack", python]),
        "memray": ("malloc", ["env", f"PYTHONPATH={packages}", python, *memray]),
    }


def printed_after(word: str, *command: object) -> list[float]:
    """The numbers on the line that a command starts with `word`."""
    result = execute(*command, timeout=900)
    for line in result.stdout.splitlines():
        if line.startswith(word):
            return [float(number) for number in line.split()[1:]]
    sys.exit(result.stdout + result.stderr)


def added_nanoseconds(workload: Workload, output: Path) -> list[float]:
    """By oomtape on the driver and on BFC, by heaptrack and by memray."""
    tools = recorders(output)
    recorded = [tools["oomtape"], ("bfc", tools["oomtape"][1]), tools["heaptrack"], tools["memray"]]
    plain = [(allocator, [python_of("benchmarks")]) for allocator in ("driver", "bfc", "malloc")]
    # In turns, so that a busy moment of the machine falls on no one tool.
    rounds = [
        [
            printed_after("took", *python, *workload.command(allocator))[0]
            for allocator, python in (*recorded, *plain)
        ]
        for _ in range(REPEATS)
    ]
    least = [min(times) / workload.pairs * 1e9 for times in zip(*rounds, strict=True)]
    baseline = dict(zip((each for each, _ in plain), least[len(recorded) :], strict=True))
    return [time - baseline[each] for (each, _), time in zip(recorded, least, strict=False)]


def main() -> None:
    header(*WORKLOAD_COLUMNS, "driver", "BFC", "heaptrack", "memray", "driver's ratio", "BFC's")
    for workload in (*UNIFORM, *MIXED):
        with tempfile.TemporaryDirectory() as output:
            added = added_nanoseconds(workload, Path(output))
        ratios = (ratio(ours, min(added[2:])) for ours in added[:2])
        row(workload, *(f"{each:,.0f} ns" for each in added), *ratios)
