"""`oomtape doctor`, on machines that are well and unwell."""

import json
import resource
import shlex
import shutil
import signal
import sys
from pathlib import Path

import pytest
from support.environments import python_of
from support.gpu_frameworks import JAX, TORCH, simulated_python
from support.live import Live, eventually, scripted, state_of, unshare
from support.product import OOMTAPE, SHIM, SIMGPU, execute, record, report
from support.tensorflow_jobs import ALL, TensorFlow

NO_PYTHON = "env", "PATH="


class Findings:
    def __init__(self, folder, *before, options=(), program=OOMTAPE, **how):
        result = execute(*before, program, "doctor", "--json", *options, cwd=folder, **how)
        self.answer = json.loads(result.stdout)
        assert result.returncode == (self.answer["works"] is False), result.stderr

    def __getitem__(self, name):
        """Its checks of that name, as one text."""
        checks = [check for check in self.answer["checks"] if check["name"] == name]
        return " ".join(f"{it['result']}: {it['finding']} {it['remedy'] or ''}" for it in checks)


def script(path, text):
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return path


def with_python(folder, *command):
    return ["--python", script(folder / "python", f'exec {shlex.join(map(str, command))} "$@"')]


def test_on_a_sound_machine_it_names_a_shim_that_records_and_leaves_nothing(tmp_path):
    found = Findings(tmp_path, SIMGPU, *NO_PYTHON)
    assert found.answer["works"] and list(tmp_path.iterdir()) == []
    assert all(found[name].startswith("ok") for name in ("driver", "hooks", "stacks", "preloads"))
    assert found["python"].startswith("skipped")
    record(tmp_path, *scripted("take 1"), env={"LD_PRELOAD": found.answer["shim"]})
    assert report(tmp_path)["processes"]


def test_a_long_path_to_the_shim_stays_in_one_piece(tmp_path):
    prefix = tmp_path / ("environment" * 10)
    for file in OOMTAPE, SHIM:
        (prefix / file.parent.name).mkdir(parents=True)
        shutil.copy(file, prefix / file.parent.name)
    printed = execute(prefix / "bin" / "oomtape", "doctor", cwd=tmp_path).stdout
    assert str(prefix / "lib" / SHIM.name) in printed


def test_without_a_driver_it_says_where_to_run_it(tmp_path):
    if execute(sys.executable, "-c", "import ctypes; ctypes.CDLL('libcuda.so.1')").returncode == 0:
        pytest.skip("this machine has a driver")
    found = Findings(tmp_path, *NO_PYTHON)
    assert found.answer["works"] is False and "--gpus all" in found["driver"]
    assert found["hooks"].startswith("skipped")


def test_the_toolkits_stub_is_no_driver(tmp_path):
    if not (stub := Path("/usr/local/cuda/lib64/stubs/libcuda.so")).exists():
        pytest.skip("there is no CUDA toolkit")
    (tmp_path / "libcuda.so.1").symlink_to(stub)
    assert "stub" in Findings(tmp_path, *NO_PYTHON, f"LD_LIBRARY_PATH={tmp_path}")["driver"]


def test_hidden_devices_are_named_as_the_cause(tmp_path):
    found = Findings(tmp_path, SIMGPU, *NO_PYTHON, "CUDA_VISIBLE_DEVICES=")
    assert found["driver"].startswith("failed") and "CUDA_VISIBLE_DEVICES" in found["driver"]


def test_it_takes_nothing_on_a_busy_gpu_unless_it_is_told_to(tmp_path):
    machine = {"SIMGPU_STATE": tmp_path / "machine", "SIMGPU_DEVICES": 2}
    with Live(*scripted("take 6000 say taken listen"), env=machine) as job:
        job.line()
        assert "on GPU 1" in Findings(tmp_path, SIMGPU, *NO_PYTHON, env=machine)["hooks"]
        machine["CUDA_VISIBLE_DEVICES"] = 0
        found = Findings(tmp_path, SIMGPU, *NO_PYTHON, env=machine)
        assert found.answer["works"] is None and "every GPU is busy" in found["hooks"]
        assert Findings(tmp_path, SIMGPU, *NO_PYTHON, options=["--gpu=0"], env=machine).answer[
            "works"
        ]


@pytest.mark.parametrize("shim", [None, b"not a library"])
def test_a_shim_that_is_missing_or_cannot_be_loaded_fails(tmp_path, shim):
    for folder in ("bin", "lib"):
        (tmp_path / folder).mkdir()
    if shim:
        (tmp_path / "lib" / SHIM.name).write_bytes(shim)
    found = Findings(tmp_path, SIMGPU, *NO_PYTHON, program=shutil.copy(OOMTAPE, tmp_path / "bin"))
    assert found.answer["works"] is False
    assert "cannot be preloaded" in found["recorder" if shim else "shim"]


def test_a_directory_that_cannot_be_written_fails_and_the_rest_is_still_tried(tmp_path):
    (tmp_path / "file").touch()
    found = Findings(tmp_path, SIMGPU, *NO_PYTHON, f"OOMTAPE_DIR={tmp_path}/file/tapes")
    assert "Not a directory" in found["tapes"] and found["hooks"].startswith("ok")
    assert found.answer["works"] is False


@pytest.mark.parametrize(
    ("size", "finding"), [("1m", "No space left"), ("64m", "more room"), ("9g", "as host memory")]
)
def test_a_full_small_or_volatile_file_system_is_named(tmp_path, size, finding):
    mount = f'mount -t tmpfs -o size={size} none "$0" && exec "$@"'
    before = *unshare("--mount"), "sh", "-c", mount, tmp_path, SIMGPU, *NO_PYTHON
    assert finding in Findings(tmp_path, *before, options=["-o", tmp_path / "new"])["tapes"]


def test_the_shims_own_complaint_is_passed_on(tmp_path):
    assert "is not a size" in Findings(tmp_path, SIMGPU, *NO_PYTHON, "OOMTAPE_SIZE=big")["recorder"]


def test_settings_that_keep_the_tape_out_of_a_core_are_named(tmp_path):
    if Path("/proc/sys/kernel/core_pattern").read_text().startswith("|"):
        pytest.skip("this machine pipes its core dumps")
    if resource.getrlimit(resource.RLIMIT_CORE)[1] != resource.RLIM_INFINITY:
        pytest.skip("this machine limits core dumps")
    for setting, finding in [
        ("ulimit -c 0", "ok: core dumps are off"),
        ("ulimit -c unlimited", "hold the tape"),
        ("ulimit -c 1000", "are cut at"),
        ("ulimit -c unlimited; echo 2 > /proc/self/coredump_filter", "leaves the tape out"),
    ]:
        before = "sh", "-c", f'{setting}; exec "$@"', "-", *NO_PYTHON
        assert finding in Findings(tmp_path, *before)["cores"]


def test_other_preloads_are_tried_along_and_wrong_ones_named(tmp_path):
    def preloading(library):
        return Findings(tmp_path, "env", f"LD_PRELOAD={library}", SIMGPU, *NO_PYTHON)

    found = preloading("libjemalloc.so.2")
    assert found.answer["works"] and "libjemalloc.so.2" in found["preloads"]
    assert preloading(SHIM)["preloads"].startswith("ok")
    assert "does not exist" in preloading(tmp_path / "gone.so")["preloads"]
    assert "another copy" in preloading(shutil.copy(SHIM, tmp_path))["preloads"]


@pytest.mark.parametrize(
    ("module", "finding"),
    [
        ("raise ImportError('no libcudnn')", "no libcudnn). It fails without the shim too"),
        (
            "import os; assert 'liboomtape' not in os.environ['LD_PRELOAD']",
            "passes without the shim",
        ),
    ],
)
def test_a_framework_that_fails_is_tried_without_the_shim_too(tmp_path, module, finding):
    rest = "__version__ = '1'\nclass cuda: is_available = bool\n"
    (tmp_path / "torch.py").write_text(f"{module}\n{rest}")
    options = ["--python", python_of("tools")]
    assert finding in Findings(tmp_path, options=options, env={"PYTHONPATH": tmp_path})["torch"]


def test_an_interruption_ends_the_test_job_and_leaves_nothing(tmp_path):
    python = script(tmp_path / "python", f"echo $$ > {tmp_path}/pid; exec sleep 600")
    (tapes := tmp_path / "tapes").mkdir()
    with Live(OOMTAPE, "doctor", "--python", python, "-o", tapes) as doctor:
        pid = eventually(lambda: (tmp_path / "pid").exists() and (tmp_path / "pid").read_text())
        doctor.send_signal(signal.SIGTERM)
        assert doctor.wait() == -signal.SIGTERM
    eventually(lambda: state_of(int(pid)) == "Z")
    assert list(tapes.iterdir()) == []


@pytest.mark.parametrize("environment", TORCH + JAX)
def test_pytorchs_and_jaxs_probes_are_tried(tmp_path, environment):
    options = with_python(tmp_path, *simulated_python(environment))
    name = environment.partition("-")[0]
    found = Findings(tmp_path, SIMGPU, options=options)[name]
    assert found.startswith("ok") and "warning" not in found and "Python stacks" in found
    assert {"torch": "torch:0", "jax": "GPU_0_bfc"}[name] in found


@pytest.mark.parametrize("gpu", [True, False])
@pytest.mark.parametrize("environment", ALL)
def test_tensorflows_probes_are_tried_with_a_gpu_or_without(tmp_path, environment, gpu):
    tensorflow = TensorFlow(environment)
    if gpu and not tensorflow.has_gpu:
        pytest.skip("this build has no GPU support")
    options = with_python(tmp_path, *tensorflow.command("job", gpu=gpu)[gpu:-1])
    found = Findings(
        tmp_path, SIMGPU, options=options, env={} if gpu else {"CUDA_VISIBLE_DEVICES": ""}
    )
    assert found["tensorflow"].startswith(
        f"ok: {tensorflow.version} on the {'GPU' if gpu else 'CPU'}"
    )
    assert "ops, shapes, native stacks, Python stacks" in found["tensorflow"]
