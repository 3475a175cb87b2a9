"""The archive and the wheel record and report, and leave the job as it was."""

import json
import re
import shutil
import sys
from pathlib import Path

import pytest
from support.environments import python_of
from support.live import Live
from support.product import BUILD, SIMGPU, execute
from support.tensorflow_jobs import TensorFlow

JOB = SIMGPU, BUILD / "examples" / "eval_batch"
VERDICT = "refused 6.4 GiB to stem_convolution() at network.cpp:"


def run(prefix, *command, **options):
    return execute(prefix / "bin" / "oomtape", "run", "--", *command, **options)


def test_it_records_a_failing_job_and_reports_on_it_through_a_link(prefix, tmp_path):
    link = tmp_path / "oomtape"
    link.symlink_to(prefix / "bin" / "oomtape")
    result = execute(link, "run", "--", *JOB)
    assert (result.returncode, VERDICT in result.stderr) == (1, True), result.stderr
    assert "evaluate() at" in execute(link, "report", "oomtape-out").stdout


def test_it_names_the_failing_op_of_tensorflow_1_15(prefix):
    command = TensorFlow("tensorflow-1.15").command("graph.py", "gpu", gpu=True)
    # The simulated GPU of a release's build needs a newer C++ runtime than the system's.
    runtime = Path(python_of("release-python")).parents[1] / "lib" / "libstdc++.so.6"
    result = run(prefix, *command, env={"SIMGPU_MEMORY": "2G", "LD_PRELOAD": runtime}, timeout=600)
    assert result.returncode == 1, result.stderr
    answer = execute(prefix / "bin" / "oomtape", "report", "--json", "oomtape-out").stdout
    failure = json.loads(answer)["failure"]
    assert (failure["pool"], failure["op"]) == ("GPU_0_bfc", "head/scores")


@pytest.mark.parametrize(
    ("script", "status"), [("exit 7", 7), ("kill -TERM $$", -15), ("kill -KILL $$", -9)]
)
def test_it_ends_as_the_job_did(prefix, script, status):
    assert run(prefix, "sh", "-c", script).returncode == status


def test_a_signal_to_it_reaches_the_job(prefix):
    script = "trap 'kill $!; exit 9' TERM; sleep 60 & echo ready; wait"
    with Live(prefix / "bin" / "oomtape", "run", "--", "sh", "-c", script) as job:
        assert job.line() == "ready"
        job.terminate()
        assert job.wait() == 9


def test_the_jobs_environment_gains_only_the_documented_variables(prefix):
    before, after = execute("env", "-0").stdout, run(prefix, "env", "-0").stdout
    changed = {entry.partition("=")[0] for entry in {*before.split("\0")} ^ {*after.split("\0")}}
    assert changed == {"ASAN_OPTIONS", "LD_PRELOAD", "OOMTAPE_DIR", "OOMTAPE_RUN"}


def test_a_job_gets_only_the_shim_and_its_unwinder_and_still_its_own_libunwind(prefix, libraries):
    script = """if True:
        import ctypes
        cuda, context, pointer = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p(), ctypes.c_void_p()
        cuda.cuInit(0)
        cuda.cuCtxCreate_v2(ctypes.byref(context), 0, 0)
        cuda.cuMemAlloc_v2(ctypes.byref(pointer), ctypes.c_size_t(1 << 20))
        ctypes.CDLL("libunwind.so.8")
        print(open("/proc/self/maps").read())
    """
    theirs = Path(python_of("release")).parents[1] / "lib" / "libunwind.so.8"
    shutil.copy(theirs, ".")
    maps = run(prefix, SIMGPU, sys.executable, "-c", script, env={"LD_LIBRARY_PATH": "."}).stdout
    files = {Path(line[line.index("/") :]) for line in maps.splitlines() if "/" in line}
    ours = {file.name for file in files if file.parent == libraries}
    assert ours == {"libunwind.so.8", "libunwind-x86_64.so.8"}
    assert Path("libunwind.so.8").resolve() in files


def test_the_users_libraries_do_not_replace_its_own(prefix, libraries, tmp_path):
    for library in libraries.iterdir():
        for name in {library.name, library.name.replace("-oomtape", "")}:
            (tmp_path / name).write_text("not a library")
    result = run(prefix, "env", "-u", "LD_LIBRARY_PATH", *JOB, env={"LD_LIBRARY_PATH": tmp_path})
    assert VERDICT in result.stderr


def test_it_takes_nothing_from_a_preloaded_cpp_runtime(prefix):
    traced = {"LD_PRELOAD": "libstdc++.so.6", "LD_DEBUG": "bindings"}
    trace = execute(prefix / "bin" / "oomtape", "--help", env=traced).stderr
    suppliers = re.findall(r"binding file [^[]*oomtape[^[]* \[0\] to [^[]*/(libstdc[^.]*)", trace)
    assert set(suppliers) == {"libstdc++-oomtape"}
    assert VERDICT in run(prefix, *JOB, env={"LD_PRELOAD": "libstdc++.so.6"}).stderr


@pytest.mark.parametrize("python", ["python-2.7", "python-3.6", "python-3.14", "pypy"])
@pytest.mark.parametrize("where", ["--prefix", "--target"])
def test_any_python_installs_the_wheel(python, where, wheel_file, tmp_path):
    pip = (
        python_of(python),
        "-m",
        "pip",
        "install",
        "--no-index",
        where,
        tmp_path / "to",
        wheel_file,
    )
    result = execute(*pip)
    assert result.returncode == 0, result.stderr
    assert VERDICT in run(tmp_path / "to", *JOB).stderr


def test_doctor_names_the_shim_which_records_when_preloaded(prefix, libraries):
    answer = json.loads(execute(SIMGPU, prefix / "bin" / "oomtape", "doctor", "--json").stdout)
    assert answer["works"], answer
    shim = answer["shim"]
    assert Path(shim).resolve() == libraries.parent / "liboomtape.so"
    execute(*JOB, env={"LD_PRELOAD": shim})
    report = execute(prefix / "bin" / "oomtape", "report", "oomtape-out").stdout
    assert VERDICT in report
