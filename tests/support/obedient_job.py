"""Calls the driver as each line of standard input says, and answers each with a line."""

import ctypes
import json
import random
import sys

MIB = 1 << 20
cuda = ctypes.CDLL("libcuda.so.1")
context = ctypes.c_void_p()
cuda.cuInit(0)
cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0)
cuda.cuCtxSetCurrent(context)


def take(size):
    address = ctypes.c_uint64()
    cuda.cuMemAlloc_v2(ctypes.byref(address), ctypes.c_size_t(size))
    return address.value


def free(address):
    cuda.cuMemFree_v2(ctypes.c_uint64(address))


def train(steps, leaked):
    for _ in range(steps):
        batch = take(64 * MIB)
        gradients = take(32 * MIB)
        if leaked:
            take(leaked)
        free(gradients)
        free(batch)


def churn(events, seed):
    """Random work, and its ledger."""
    chance, live, ledger = random.Random(seed), [], []
    for _ in range(events):
        if chance.random() < len(live) / 200:
            address, size = live.pop(chance.randrange(len(live)))
            free(address)
            ledger.append(["free", address, size])
        else:
            size = chance.randrange(1, 8 * MIB)
            live.append((take(size), size))
            ledger.append(["allocate", *live[-1]])
    return ledger


def take_in(function, size):
    """From a function of any name."""
    call = f"cuda.cuMemAlloc_v2(ctypes.byref(ctypes.c_uint64()), ctypes.c_size_t({size}))"
    return eval(compile(call, "job.py", "eval").replace(co_name=function, co_qualname=function))


for line in sys.stdin:
    print(json.dumps(eval(line) if line.strip() else None), flush=True)
