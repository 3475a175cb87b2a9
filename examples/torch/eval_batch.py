"""Trains with small batches, then evaluates with a large one, which does not fit."""

import atexit
import time

import torch

WIDTH = 4096

# PyTorch aborts if Python shuts down before the autograd thread has let go of its last pass.
atexit.register(time.sleep, 0.1)


def load_batch(size: int) -> torch.Tensor:
    return torch.ones(size, 1024, WIDTH, device="cuda")  # 16 MiB a sample


def train_step(model: torch.nn.Module, size: int) -> None:
    model(load_batch(size)).mean().backward()


def evaluate(model: torch.nn.Module, size: int) -> torch.Tensor:
    return model(load_batch(size)).mean()  # with no torch.no_grad(), every activation is kept


def main() -> None:
    layers = [layer for _ in range(4) for layer in (torch.nn.Linear(WIDTH, WIDTH), torch.nn.ReLU())]
    model = torch.nn.Sequential(*layers).cuda()
    samples_that_fill_the_gpu = torch.cuda.mem_get_info()[1] >> 24
    for _ in range(10):
        train_step(model, 4)
    print("trained; evaluating", flush=True)
    evaluate(model, samples_that_fill_the_gpu // 4)


if __name__ == "__main__":
    main()
