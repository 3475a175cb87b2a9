"""Drivers that are older or newer than the simulated GPU's, each with only what its tests call."""

import sys

import pytest
from support.product import BUILD, MIB, record, report

PROLOGUE = """
from ctypes import *
driver, address = CDLL("{library}"), c_size_t()

def allocate(size):
    return driver.cuMemAlloc_v2(byref(address), c_size_t(size))
"""
DEVICE, HOST = 1, 2  # CUmemLocationType
PINNED, MANAGED = 1, 2  # CUmemAllocationType


def run(folder, driver, body, **variables):
    prologue = PROLOGUE.format(library=BUILD / "tests" / driver / "libcuda.so.1")
    return record(folder, sys.executable, "-c", prologue + body, env=variables)


def test_a_driver_with_less_than_cuda_9_is_enough(tmp_path):
    job = """
assert not hasattr(driver, "cuGetProcAddress") and not hasattr(driver, "cuMemAllocAsync")
assert [allocate(600 << 20) for _ in "12"] == [0, 2]
"""
    assert run(tmp_path, "cuda9", job).stderr == ""
    answer = report(tmp_path)
    assert (answer["cause"], answer["failure"]["requested_bytes"]) == ("capacity", 600 * MIB)


@pytest.mark.parametrize(("flags", "cause"), [(1, "pinned_host"), (64, "none")])
def test_a_sound_pinned_request_that_gets_another_error_was_refused(tmp_path, flags, cause):
    job = f"""
allocate(1 << 20)
raise SystemExit(driver.cuMemHostAlloc(byref(address), c_size_t(1 << 32), {flags}) != 0)
"""
    assert run(tmp_path, "cuda9", job).returncode == 1
    assert report(tmp_path)["cause"] == cause


@pytest.mark.parametrize(("instances", "gpus"), [("12", 2), ("11", 1)])
def test_ranks_share_a_gpu_only_on_the_same_mig_instance(tmp_path, instances, gpus):
    for rank, instance in enumerate(instances):
        variables = {"INSTANCE": instance, "RANK": rank, "WORLD_SIZE": 2, "OOMTAPE_RUN": "job"}
        assert run(tmp_path, "mig", "allocate(1 << 20)", **variables).stderr == ""
    ranks = report(tmp_path)["job"]["ranks"]
    assert (len(ranks), len({rank["gpu_uuid"] for rank in ranks})) == (2, gpus)


@pytest.mark.parametrize("call", ["cuMemGetDefaultMemPool", "cuMemGetMemPool"])
@pytest.mark.parametrize(
    ("location", "kind", "name"),
    [(DEVICE, PINNED, "cuda:0"), (HOST, PINNED, "pinned"), (DEVICE, MANAGED, "managed")],
)
def test_a_default_pool_gives_the_memory_of_its_location(tmp_path, call, location, kind, name):
    job = f"""
pool = c_size_t()
driver.{call}(byref(pool), (c_int * 2)({location}, 0), {kind})
driver.cuMemAllocFromPoolAsync(byref(address), c_size_t(3 << 20), pool, None)
"""
    assert run(tmp_path, "mig", job).stderr == ""
    pools = report(tmp_path)["processes"][0]["pools"]
    assert [(pool["name"], pool["in_use_bytes"]) for pool in pools] == [(name, 3 * MIB)]


@pytest.mark.parametrize("call", ["cuMemSetAccess", "cuCtxSetLimit", "cuGraphInstantiate"])
def test_a_refusal_by_a_call_that_asks_for_no_size_is_the_failure(tmp_path, call):
    job = f"allocate(1 << 20); raise SystemExit(driver.{call}(0, 0, 0, 0, 0))"
    assert run(tmp_path, "mig", job).returncode == 2
    failure = report(tmp_path)["failure"]
    assert (failure["outcome"], failure["requested_bytes"]) == ("fatal", None)
    assert failure["call"] == call
