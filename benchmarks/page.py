"""How large the page of a very long run is, and how soon a browser has drawn it."""

import shutil
import tempfile
import time
from pathlib import Path

from command_cost import cost_of
from playwright.sync_api import Browser, sync_playwright
from recording import Workload, printed_after, recorders
from support.product import OOMTAPE
from tables import header, row

EVENTS = 100_000_000
WORKLOADS = (
    Workload(stacks=300, depth=45, live=2_000, pairs=EVENTS // 2, mixed=True),
    Workload(stacks=8192, depth=80, live=20_000, pairs=EVENTS // 2),
)
DRAWN = "new Promise(done => requestAnimationFrame(() => setTimeout(done)))"


def seconds_to_draw(browser: Browser, file: Path) -> float:
    page = browser.new_page()
    start = time.perf_counter()
    page.goto(file.as_uri())
    page.wait_for_selector(".drawing > svg:empty", state="detached", strict=False)
    page.evaluate(DRAWN)
    seconds = time.perf_counter() - start
    page.close()
    return seconds


def measure(workload: Workload, browser: Browser, folder: Path) -> None:
    allocator, python = recorders(folder)["oomtape"]
    printed_after("took", *python, *workload.command(allocator))
    file = folder / "page.html"
    cost = cost_of(OOMTAPE, "report", folder, "--html", file, repeats=2)
    drawn = max(seconds_to_draw(browser, file) for _ in range(3))
    counts = (f"{count:,}" for count in (EVENTS, workload.stacks, workload.live))
    row(*counts, f"{cost.seconds:.1f} s", f"{file.stat().st_size / 1e6:.1f} MB", f"{drawn:.1f} s")


def main() -> None:
    header("events", "stacks", "live", "written in", "size", "drawn in", labels=0)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for workload in WORKLOADS:
            with tempfile.TemporaryDirectory() as folder:
                measure(workload, browser, Path(folder))


if __name__ == "__main__":
    main()
