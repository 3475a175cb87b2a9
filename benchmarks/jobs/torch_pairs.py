"""Prints the CPU nanoseconds that PyTorch takes for each allocation: torch_pairs.py [history]"""

import sys
import time
from collections.abc import Callable

import torch

SIZES = [256 << shift for shift in range(10)] * 100


def tensors(depth: int) -> None:
    if depth > 1:
        return tensors(depth - 1)
    for size in SIZES:
        torch.empty(size, device="cuda")


def training() -> Callable[[], None]:
    layers = [
        layer
        for _ in range(12)
        for layer in (torch.nn.Linear(64, 64), torch.nn.LayerNorm(64), torch.nn.GELU())
    ]
    model = torch.nn.Sequential(*layers).cuda()
    optimizer = torch.optim.Adam(model.parameters())

    def step() -> None:
        optimizer.zero_grad()
        model(torch.ones(32, 64, device="cuda")).square().mean().backward()
        optimizer.step()

    return step


def allocations() -> int:
    return torch.cuda.memory_stats()["allocation.all.allocated"]


def nanoseconds(work: Callable[[], None]) -> float:
    work()
    before = allocations()
    work()
    count, times = allocations() - before, []
    for _ in range(100):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times) / count * 1e9


torch.cuda.init()
if sys.argv[1:] == ["history"]:
    # Like oomtape, it then takes C++ and Python stacks for allocations, and none for frees.
    torch.cuda.memory._record_memory_history(context="alloc", stacks="all", max_entries=100_000)
# This module and `nanoseconds` are two more frames, and the lambda is a third.
print("took", *map(nanoseconds, (lambda: tensors(7), lambda: tensors(47), training())))
