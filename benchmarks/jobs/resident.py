"""Runs `-c CODE` or a script with its arguments, and prints the KiB that the process has resident.

Each second and at the end it prints the shim's own, and at the end all but the tape's mapping.
"""

import re
import runpy
import sys
import threading
import time
from pathlib import Path

MAPPING = re.compile(r"^\w+-\w+ (?:\S+ +){4}(.*?)\n.*?^Rss: +(\d+).*?^VmFlags:(.*?)$", re.M | re.S)


def resident_kib() -> tuple[int, int]:
    shims = total = 0
    for name, kib, flags in MAPPING.findall(Path("/proc/self/smaps").read_text()):
        if name.endswith(".tape"):
            continue
        total += int(kib)
        # The shim maps its memory unreserved and without huge pages, as nothing else here does.
        if {"nr", "nh"} <= set(flags.split()) or re.search("liboomtape|libunwind", name):
            shims += int(kib)
    return shims, total


def watch() -> None:
    while True:
        time.sleep(1)
        samples.append(resident_kib()[0])


samples: list[int] = []
threading.Thread(target=watch, daemon=True).start()
del sys.argv[0]
if sys.argv[0] == "-c":
    exec(sys.argv[1], {})
else:
    runpy.run_path(sys.argv[0], run_name="__main__")
shims, total = resident_kib()
print("resident", *samples, shims, total)
