"""Allocates from the driver, in functions of any name.

named_job.py SEED STEPS SITES NAME [fail]

Every step makes and frees a few chunks at random. One step, a third of the way in, also holds 3 GiB
for a moment. SITES functions each keep a chunk, and the one called NAME keeps the largest.
"""

import ctypes
import random
import sys

MIB = 1 << 20
seed, steps, sites = map(int, sys.argv[1:4])
chance = random.Random(seed)
cuda = ctypes.CDLL("libcuda.so.1")
context = ctypes.c_void_p()
cuda.cuInit(0)
cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0)
cuda.cuCtxSetCurrent(context)


def taker(name):
    def take(size):
        address = ctypes.c_uint64()
        if cuda.cuMemAlloc_v2(ctypes.byref(address), ctypes.c_size_t(size)) != 0:
            sys.exit(1)
        return address

    take.__code__ = take.__code__.replace(co_name=name, co_qualname=name)
    return take


def nested(names):
    def call():
        return nested(names[1:]) if names[1:] else taker(names[0])(4096)

    call.__code__ = call.__code__.replace(co_name=names[0], co_qualname=names[0])
    return call()


taker(sys.argv[4])(512 * MIB)
for site in range(sites):
    nested([f"site{site}_{level}_{'x' * 200}" for level in range(4)])
layers = [taker(f"layer{number}") for number in range(10)]
for step in range(steps):
    held = [layer(chance.randrange(1, 16) * MIB) for layer in layers]
    if step == steps // 3:
        cuda.cuMemFree_v2(taker("spike")(3072 * MIB))
    for address in held:
        cuda.cuMemFree_v2(address)
if sys.argv[5:] == ["fail"]:
    taker("evaluate")(7680 * MIB)
