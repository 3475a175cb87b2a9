"""Trains, keeps a little of each step, and then asks for too much: FOLDER:EVENTS:LIVE:STACKS...

Each job has a process of its own. Its layers are functions, so that each has a stack of its own.
"""

import os
import random
import sys
from collections.abc import Callable

import torch

BATCH = 32


def layer(number: int, width: int) -> Callable[[], torch.Tensor]:
    source = f"lambda: torch.empty({BATCH}, {width}, device='cuda')"
    return eval(compile(source, f"model/layer_{number}.py", "eval"))


def train(events: int, live: int, stacks: int) -> None:
    rng = random.Random(1)
    layers = [layer(number, int(2 ** rng.uniform(4, 11))) for number in range(stacks)]
    kept = [layers[number % stacks]() for number in range(live)]
    for _ in range(events // (2 * stacks)):
        activations = [forward() for forward in layers]
        kept.append(torch.empty(100, device="cuda"))
        del activations
    room = (
        torch.cuda.mem_get_info()[0] + torch.cuda.memory_reserved() - torch.cuda.memory_allocated()
    )
    torch.empty(BATCH, (room + 2**23) // BATCH, dtype=torch.uint8, device="cuda")


for job in sys.argv[1:]:
    if os.fork() == 0:
        os.environ["OOMTAPE_DIR"], *sizes = job.split(":")
        train(*map(int, sizes))
        sys.exit()
    os.wait()
