"""The archive in a root that has glibc 2.17 and nothing else: no checkout, toolchain or shell."""

import json
import shutil
from pathlib import Path

import pytest
from support.environments import python_of
from support.product import BUILD, execute
from support.tensorflow_jobs import JOBS, cpu_bfc

OOMTAPE = "/opt/oomtape/bin/oomtape"


def home_of(environment):
    return Path(python_of(environment)).parents[1]


@pytest.fixture
def inside(archive, tmp_path):
    """Runs a command there, in `tmp_path`, with /python as an old Python's prefix."""
    glibc = home_of("release") / "x86_64-conda-linux-gnu" / "sysroot" / "lib64"
    mounts = {
        "/lib64": glibc,
        "/opt/oomtape": archive,
        "/python": home_of("release-python"),
        "/simgpu": BUILD / "simgpu",
        "/examples": BUILD / "examples",
    }

    def run(*command, env=None, more=None):
        options = [
            "--proc",
            "/proc",
            "--dev",
            "/dev",
            "--bind",
            tmp_path,
            "/tmp",
            "--chdir",
            "/tmp",
        ]
        options += ["--clearenv"]
        for target, source in {**mounts, **(more or {})}.items():
            options += ["--ro-bind", source, target]
        for name, value in (env or {}).items():
            options += ["--setenv", name, value]
        return execute("bwrap", *options, *command, timeout=600)

    version = "import os; print(os.confstr('CS_GNU_LIBC_VERSION'))"
    assert run("/python/bin/python", "-c", version).stdout == "glibc 2.17\n"
    return run


SIMULATED_GPU = {"LD_LIBRARY_PATH": "/simgpu:/python/lib", "SIMGPU_STATE": "/tmp/gpu"}


def test_it_records_a_failing_job_with_whole_native_stacks(inside):
    result = inside(OOMTAPE, "run", "--", "/examples/eval_batch", env=SIMULATED_GPU)
    assert result.returncode == 1
    assert "refused 6.4 GiB to stem_convolution() at network.cpp:" in result.stderr
    assert "evaluate() at" in inside(OOMTAPE, "report", "oomtape-out").stdout


def test_the_preload_alone_records_a_crash_and_its_stack(inside):
    preload = {"LD_PRELOAD": "/opt/oomtape/lib/liboomtape.so"}
    assert inside("/examples/null_output", env=SIMULATED_GPU | preload).returncode == 128 + 11
    text = inside(OOMTAPE, "report", "oomtape-out").stdout
    assert "SIGSEGV" in text
    assert "null_output.cpp:" in text


def test_it_names_the_failing_op_and_line_of_tensorflow_1_15(inside, tmp_path):
    shutil.copy(JOBS / "graph.py", tmp_path)
    packages = {"/packages": home_of("tensorflow-1.15") / "lib" / "python3.7" / "site-packages"}
    env = {"PYTHONPATH": "/packages", **cpu_bfc(256)}
    job = "/python/bin/python", "graph.py", "cpu"
    result = inside(OOMTAPE, "run", "--", *job, env=env, more=packages)
    assert (result.returncode, "head/scores" in result.stderr) == (1, True), result.stderr
    answer = inside(OOMTAPE, "report", "--json", "oomtape-out").stdout
    failure = json.loads(answer)["failure"]
    assert (failure["requested_bytes"], failure["op"]) == (230 * 512 * 511 * 4, "head/scores")


def test_it_reads_a_utf_16_log_without_glibcs_converters(inside, tmp_path):
    line = "RuntimeError: CUDA out of memory. Tried to allocate 20.00 MiB (GPU 0; 3.94 GiB total "
    line += "capacity; 3.36 GiB already allocated; 13.06 MiB free; 78.58 MiB cached)\n"
    (tmp_path / "job.log").write_text(line, encoding="utf-16")
    answer = json.loads(inside(OOMTAPE, "report", "--json", "job.log").stdout)
    assert answer["failure"]["requested_bytes"] == 20 << 20
