"""Every command on a failing PyTorch job of usual size, and on jobs that are ten times that."""

import tempfile
from pathlib import Path

from command_cost import Cost, cost_of
from support.clones import write_ranks
from support.environments import python_of
from support.product import OOMTAPE, ROOT, SIMGPU, record
from tables import header, row

# Events, live chunks and stacks.
USUAL = 400_000, 5_000, 1_000
LARGER = {
    "events": (4_000_000, 5_000, 1_000),
    "live chunks": (400_000, 50_000, 1_000),
    "stacks": (400_000, 5_000, 10_000),
}
RANK = 20_000, 500, 200
RANKS = 32

# `pack` comes before the command that reads its pack.
COMMANDS = {
    "`report`": "report {job}",
    "`report --json`": "report --json {job}",
    "`report --html`": "report {job} --html {job}.html",
    "`bins --chunks`": "bins {job} --chunks",
    "`compare`": "compare {job} {job}.copy",
    "`compare --html`": "compare {job} {job}.copy --html {job}.html",
    "`whatif`": "whatif {job}",
    "`top --once`": "top --once {job}",
    "`export`, pprof": "export {job} --format pprof -o -",
    "`export`, Perfetto": "export {job} --format perfetto -o -",
    "`export`, CSV": "export {job} --format csv -o -",
    "`pack`": "pack {job} --force -o {job}.pack",
    "`report` on the pack": "report {job}.pack",
}


def make_jobs(folder: Path) -> None:
    sizes = {"usual": USUAL, "rank": RANK, **LARGER}
    jobs = [":".join(map(str, (folder / name, *size))) for name, size in sizes.items()]
    script = python_of("torch"), ROOT / "benchmarks/jobs/torch_training.py"
    record(folder, SIMGPU, *script, *jobs, env={"SIMGPU_MEMORY": "8G"}, timeout=600)
    tape = next((folder / "rank").glob("*.tape")).read_bytes()
    write_ranks(folder / "ranks", [tape] * RANKS)
    write_ranks(folder / "more ranks", [tape] * (10 * RANKS))
    # `compare` would read one folder only once.
    for job in list(filter(Path.is_dir, folder.iterdir())):
        job.with_suffix(".copy").mkdir()
        for path in job.glob("*.tape"):
            (job.with_suffix(".copy") / path.name).hardlink_to(path)


def amount(cost: Cost) -> str:
    return f"{cost.seconds:.2f} s, {cost.megabytes:.0f} MB"


def growth(cost: Cost, usual: Cost) -> str:
    return f"×{cost.seconds / usual.seconds:.1f}, ×{cost.megabytes / usual.megabytes:.1f}"


def measure(name: str, folder: Path) -> None:
    def on(job: str) -> Cost:
        words = [word.format(job=folder / job) for word in COMMANDS[name].split()]
        return cost_of(OOMTAPE, *words, repeats=2)

    usual, ranks = on("usual"), on("ranks")
    larger = [growth(on(job), usual) for job in LARGER]
    row(name, amount(usual), *larger, amount(ranks), growth(on("more ranks"), ranks))


def main() -> None:
    header("command", "usual", *(f"{it} ×10" for it in LARGER), f"{RANKS} ranks", "ranks ×10")
    with tempfile.TemporaryDirectory() as folder:
        make_jobs(Path(folder))
        for name in COMMANDS:
            measure(name, Path(folder))


if __name__ == "__main__":
    main()
