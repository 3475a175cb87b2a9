"""What a command takes, by GNU time. A child of this process would inherit its peak of memory."""

import sys
import time
from collections.abc import Callable
from typing import NamedTuple

from support.product import execute


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float
    megabytes_read: float


def cost_of(*command: object, repeats: int = 3, before: Callable[[], None] = lambda: None) -> Cost:
    """That of the fastest of several runs."""

    def once() -> Cost:
        before()
        timed = "time", "--format=%U %S %M %I", "sh", "-c", 'exec "$@" >/dev/null', "-", *command
        start = time.perf_counter()
        result = execute(*timed, timeout=600)
        seconds = time.perf_counter() - start
        if result.returncode != 0:
            sys.exit(result.stderr)
        user, system, kib, blocks = map(float, result.stderr.splitlines()[-1].split())
        return Cost(seconds, user + system, kib * 1024 / 1e6, blocks * 512 / 1e6)

    return min(once() for _ in range(repeats))
