"""Trains a small model in each way named on the command line, in a process of its own."""

import atexit
import os
import sys
import time

import torch
from torch import nn

MIB = 1 << 20


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.scale = nn.Parameter(torch.ones(1024, device="cuda"))

    def forward(self, x):
        return torch.relu(x * self.scale) + x


def train(steps, mistake=None):
    model = nn.Sequential(*(Block() for _ in range(6)))
    optimizer = torch.optim.Adam(model.parameters())
    kept = []
    history = torch.empty(0, 1024, device="cuda")
    for step in range(steps):
        rows = 256 * (1 + step * step % 7)  # 256 rows are 1 MiB
        batch = torch.ones(rows, 1024, device="cuda")
        loss = model(batch).square().mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        sample = torch.zeros(4 * MIB, device="cuda")  # the leaked line
        if mistake == "leak":
            kept.append(sample)
        if mistake == "graph":
            kept.append(model(batch).mean())
        if mistake == "concat":
            history = torch.cat([history, sample.view(-1, 1024)])  # the regrown line
    return model


def evaluate(model):
    return model(torch.ones(256 * 128, 1024, device="cuda"))


def deep_pass():
    model = nn.Sequential(*(Block() for _ in range(100)))
    model(torch.ones(256 * 16, 1024, device="cuda"))


JOBS = {
    "sound": lambda: train(30),
    "warned": lambda: train(20, "leak"),
    "leak": lambda: train(1000, "leak"),
    "graph": lambda: train(1000, "graph"),
    "concat": lambda: train(1000, "concat"),
    "spike": lambda: evaluate(train(10)),
    "deep": deep_pass,
}

torch.optim.Adam([nn.Parameter(torch.ones(1))])  # imports much, once for all
atexit.register(time.sleep, 0.1)  # for the autograd thread, as in the example
for name in sys.argv[1:]:
    if os.fork() == 0:
        print(name, os.getpid(), flush=True)
        JOBS[name]()
        sys.exit()
    os.wait()
