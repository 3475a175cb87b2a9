"""What preloading adds to a process that never uses a GPU, beside heaptrack and memray."""

import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from recording import recorders
from support.environments import python_of
from support.product import SHIM
from tables import header, median_and_error, percent_more, row

TRUE = "/bin/true"


def milliseconds(command: list[str], **variables: str) -> float:
    settings, silent = {**os.environ, **variables}, subprocess.DEVNULL
    start = time.perf_counter()
    subprocess.run(command, env=settings, stdout=silent, stderr=silent, check=True)
    return (time.perf_counter() - start) * 1e3


def compare(name: str, command: list[str], turns: int, peers: list[list[str] | None]) -> None:
    milliseconds(command)
    plain: list[float] = []
    preloaded: list[float] = []
    sides = [(plain, ""), (preloaded, str(SHIM))]
    for _ in range(turns):
        sides.reverse()
        for times, library in sides:
            times.append(milliseconds(command, LD_PRELOAD=library))
    usual = statistics.median(plain)
    added, error = median_and_error([a - b for a, b in zip(preloaded, plain, strict=True)])
    ours = f"{added:+.2f} ms ± {error:.2f}" if usual < 100 else percent_more(preloaded, plain)
    theirs = (
        f"{min(milliseconds(peer) for _ in range(1 + turns // 100)) - usual:+,.0f} ms"
        if peer
        else ""
        for peer in peers
    )
    row(name, f"{usual:,.1f} ms", ours, *theirs)


def main() -> None:
    header("process", "plain", "oomtape", "heaptrack", "memray")
    with tempfile.TemporaryDirectory() as output:
        compare("`true`", [TRUE], 400, [["heaptrack", "-o", f"{output}/true", TRUE], None])
        for script, environment, turns in (
            ("pass", "benchmarks", 200),
            ("import tensorflow", "tensorflow", 10),
        ):
            tools, arguments = recorders(Path(output), environment), ["-c", script]
            peers: list[list[str] | None] = [
                tools[name][1] + arguments for name in ("heaptrack", "memray")
            ]
            compare(f"`python -c '{script}'`", [python_of(environment), *arguments], turns, peers)
