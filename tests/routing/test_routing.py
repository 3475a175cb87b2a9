"""Which function a job ends up with, against NVIDIA's own driver and runtimes."""

import json
import re
import sys
from pathlib import Path

import pytest
from support.environments import python_of
from support.product import SHIM, execute, record

LOOKUPS = Path(__file__).with_name("lookups.py")

# Every export that gives or takes back memory, less the 32-bit forms from before CUDA 3.2.
MEMORY = re.compile(
    r"cu(Mem(Alloc|AllocPitch|Free|AllocHost)_v2|Mem(AllocManaged|HostAlloc|FreeHost|HostUnregister)"
    r"|MemHostRegister.*|Mem(Alloc|AllocFromPool|Free)Async.*|MemPool(Create|TrimTo|Destroy)"
    r"|Mem(Create|Release|RetainAllocationHandle|ImportFromShareableHandle|Map|Unmap)"
    r"|Array(3D)?Create_v2|MipmappedArrayCreate|(Mipmapped)?ArrayDestroy|Ipc(Open|Close)MemHandle.*"
    r"|GraphAddMemAllocNode|GraphLaunch.*|DeviceGraphMemTrim|CtxCreate_v\d|CtxDestroy_v2"
    r"|DevicePrimaryCtx(Retain|Release|Reset).*|GetProcAddress.*)"
)


def exports(library):
    listing = execute("nm", "--dynamic", "--defined-only", library).stdout
    return {line.split()[-1] for line in listing.splitlines()}


@pytest.fixture(scope="module")
def nvidia():
    return Path(python_of("nvidia")).parents[1]


@pytest.fixture(scope="module")
def driver(nvidia):
    return nvidia / "cuda-compat" / "libcuda.so.1"


def with_and_without_shim(directory, *arguments, **options):
    command = (sys.executable, LOOKUPS, *arguments)
    results = record(directory, *command, **options), execute(*command, **options)
    assert [result.stderr for result in results] == ["", ""]
    return [json.loads(result.stdout) for result in results]


def expected(export, wrapped):
    """The same symbol, and so the same ABI: the shim's if it wraps it."""
    return ["liboomtape", export[1]] if export and export[1] in wrapped else export


def test_the_shim_wraps_every_memory_entry_point_of_the_real_driver(driver):
    memory = set(filter(MEMORY.fullmatch, exports(driver)))
    assert len(memory) > 45
    assert memory <= exports(SHIM)
    assert not {"cuInit", "cuLaunchKernel", "cuMemcpy", "cuMemAlloc"} & exports(SHIM)


def test_each_lookup_gives_the_wrapper_of_the_same_abi_or_the_drivers_own(driver, tmp_path):
    names = "\n".join(sorted(exports(driver) | {"", "cuNoSuchFunction"}))
    ours, theirs = with_and_without_shim(tmp_path, driver, input=names)
    wrapped = exports(SHIM)
    assert theirs["cuGetProcAddress_v2 cuMemAlloc 12000 0"] == [0, ["libcuda", "cuMemAlloc_v2"]]
    wrong = {
        lookup: (ours[lookup], export)
        for lookup, (result, export) in theirs.items()
        if ours[lookup] != [result, expected(export, wrapped)]
    }
    assert wrong == {}
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("version", ["11.0", "12", "13"])
def test_a_real_runtime_keeps_wrappers_for_memory_and_the_drivers_own_for_the_rest(
    nvidia, driver, version, tmp_path
):
    runtime = next(nvidia.glob(f"lib/python*/site-packages/nvidia/*/lib/libcudart.so.{version}"))
    ours, theirs = with_and_without_shim(tmp_path, driver, runtime)
    assert ["libcuda", "cuMemAlloc_v2"] in theirs
    assert len(theirs) > 200
    wrapped = exports(SHIM)
    assert ours == sorted(expected(export, wrapped) for export in theirs)


def test_without_a_driver_an_exported_wrapper_gives_the_drivers_error(tmp_path):
    job = "import ctypes; print(ctypes.CDLL(None).cuMemAlloc_v2(None, 1))"
    assert record(tmp_path, sys.executable, "-c", job).stdout == "3\n"
    assert list(tmp_path.iterdir()) == []


def test_the_shim_needs_only_glibc_and_exports_only_hooks():
    needed = re.findall(r"NEEDED.*\[(.*?)\.so", execute("readelf", "-d", SHIM).stdout)
    assert set(needed) <= {
        "libc",
        "libdl",
        "libpthread",
        "librt",
        "libm",
        "ld-linux-x86-64",
        "ld-linux-aarch64",
    }
    assert [name for name in exports(SHIM) if re.search("oomtape|protozero|^_ZN?K?St", name)] == []
