"""Records obedient_job.py on the simulated GPU."""

import json
import sys
from pathlib import Path

from support.live import Live
from support.product import SIMGPU, recording

COMMAND = SIMGPU, sys.executable, Path(__file__).with_name("obedient_job.py")


class Job(Live):
    def __init__(self, tapes, *launcher, **variables):
        preload = {} if launcher else recording(tapes)
        super().__init__(*launcher, *COMMAND, env={**preload, **variables})

    def do(self, expression):
        self.stdin.write(f"{expression}\n".encode())
        return json.loads(self.line())


def perform(tapes, *expressions, **variables):
    """Records a whole job, and returns its answers."""
    with Job(tapes, **variables) as job:
        answers = job.communicate("\n".join(expressions).encode(), timeout=120)[0]
    return [json.loads(line) for line in answers.splitlines()]
