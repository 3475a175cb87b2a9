"""`oomtape whatif`, and the advice that `report` takes from a replay."""

from pathlib import Path

import pytest
from support.gpu_frameworks import TORCH, advice, simulated_python
from support.live import scripted
from support.product import MIB, ROOT, SIMGPU, oomtape, record, report, whatif
from support.ranks import data_parallel
from support.tensorflow_jobs import ALL, NEWEST, Batch, TensorFlow, cpu_bfc

JOB = Path(__file__).with_name("jobs") / "torch_job.py"
ROOM = 768 * MIB


@pytest.fixture(scope="module", params=TORCH)
def torch(request, tmp_path_factory):
    tapes = tmp_path_factory.mktemp("torch")
    names = "random wrapped streams holes leak sound large".split()
    variables = {"SIMGPU_MEMORY": "1G", "OOMTAPE_SIZE": "256K"}
    record(tapes, SIMGPU, *simulated_python(request.param), JOB, *names, env=variables)
    return tapes


def passes(*arguments):
    return whatif(*arguments)["gets_past"]


def test_random_work_with_flushes_gets_its_recorded_addresses(torch):
    found = whatif(torch / "random")
    assert found["agreement"] == {"checked": 3000, "matched": 3000}
    assert found["floor_bytes"] <= found["smallest_limit_bytes"] and not found["estimate"]
    smallest = found["smallest_limit_bytes"]
    assert passes(torch / "random", "--limit", smallest)
    assert not passes(torch / "random", "--limit", smallest - MIB)


def test_a_size_with_a_unit_is_exact(torch):
    smallest = whatif(torch / "random")["smallest_limit_bytes"] // MIB
    for size in (f"{smallest}M", f"{smallest} MiB", f"{smallest / 1024}g", f"{smallest * 1024}KB"):
        assert passes(torch / "random", "--limit", size)
    assert not passes(torch / "random", "--limit", f"{smallest * 1024 - 0.001}K")
    for size in ("M", "1.2.3G", "5 X", "nan", "9999999T"):
        assert "takes a size" in oomtape("whatif", torch / "random", "--limit", size).stderr


def test_after_a_wrap_it_is_an_estimate(torch):
    found = whatif(torch / "wrapped")
    assert found["trusted"] and 1000 < found["agreement"]["checked"] < 60_000
    assert found["estimate"] and "estimate" in found["summary"]
    assert found["smallest_limit_bytes"] > ROOM


def test_where_the_model_does_not_match_there_is_no_advice_on_settings(torch):
    found = whatif(torch / "streams", "--limit", "8G")
    assert (found["trusted"], found["gets_past"]) == (False, None)
    answer = report(torch / "streams")
    assert "too few to advise" in answer["notes"][-1] and "ALLOC_CONF" not in advice(answer)


def test_the_report_advises_what_helps_and_lists_what_does_not(torch):
    holes, large = report(torch / "holes"), report(torch / "large")
    helpful = [each["line"] for each in whatif(torch / "holes")["settings"] if each["gets_past"]]
    assert holes["cause"] == "fragmentation" and helpful[0] in holes["advice"][0]["change"]
    assert "max_split_size_mb" in large["would_not_help"] and "ALLOC_CONF" not in advice(large)
    assert "100 (the batch size or number of rows), to 93 or less" in advice(large)
    assert "expect to go lower" in large["advice"][0]["evidence"]
    assert "Of no help here: " in oomtape("report", torch / "large").stdout


def test_a_batch_is_an_estimate(torch):
    found = whatif(torch / "large", "--batch", "100:50")
    assert found["gets_past"] and found["estimate"]
    assert not passes(torch / "large", "--batch", "100:95")
    assert "may need more" in found["reach"]


def test_a_job_that_did_not_fail_gets_its_headroom(torch):
    found = whatif(torch / "sound")
    assert not found["failed"] and found["headroom_bytes"] == ROOM - found["smallest_limit_bytes"]
    assert (found["batch"], found["largest_batch"]) == (32, 62)
    assert not passes(torch / "sound", "--limit", "300M")


def test_a_leak_can_be_mended_by_the_name_that_the_report_gives_it(torch):
    (source,) = report(torch / "leak")["growth"]["sources"]
    assert passes(torch / "leak", "--without", source["name"])
    assert "memory grows" in whatif(torch / "leak", "--limit", "2G")["reach"]


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        (["--growth", "on"], 1, "is for a BFC pool"),
        (["--without", "nobody"], 1, "there is no holder"),
        (["--batch", "7:3"], 1, "leading dimension of 7"),
        (["--batch", "0:3"], 2, "OLD:NEW"),
        (["--limit", "-1"], 2, "--limit"),
        (["--allocator", "magic"], 2, "--allocator"),
    ],
)
def test_a_change_that_cannot_apply_is_refused(torch, arguments, status, cause):
    result = oomtape("whatif", torch / "large", *arguments)
    assert result.returncode == status and cause in result.stderr


def test_no_progress_is_shown_without_a_terminal(torch):
    assert oomtape("whatif", torch / "large").stderr == ""


@pytest.mark.parametrize("environment", ALL)
def test_keras_training_gets_every_recorded_address(tmp_path, environment):
    job = TensorFlow(environment).record(
        tmp_path / "out", "keras_fit.py", "graph", 2, env=cpu_bfc(1024)
    )
    agreement = whatif(job.tapes)["agreement"]
    assert agreement["matched"] == agreement["checked"] > 500


@pytest.fixture(scope="module", params=NEWEST)
def tensorflow(request, tmp_path_factory):
    folder = ROOT / "examples" / "tensorflow"
    names = "fragmentation", "pinned_limit"
    jobs = {name: ([folder / f"{name}.py"], {"gpu": True}) for name in names}
    return Batch(TensorFlow(request.param), tmp_path_factory.mktemp("examples"), jobs)


def test_a_log_answers_what_its_one_state_allows(tensorflow):
    tapes = tensorflow["fragmentation"].tapes
    log = tapes.with_suffix(".log")
    assert passes(tapes, "--growth", "off") and passes(log, "--growth", "off")
    assert "GROWTH=false" in advice(report(tapes))
    found = whatif(log)
    assert found["estimate"] and found["agreement"] is None
    assert passes(tapes, "--limit", found["smallest_limit_bytes"])
    assert "order of the requests" in oomtape("whatif", log, "--growth", "on").stderr


def test_the_pinned_limit_is_replayed_in_its_own_pool(tensorflow):
    tapes = tensorflow["pinned_limit"].tapes
    found = whatif(tapes)
    assert found["pool"] == "gpu_host_bfc"
    assert passes(tapes, "--pinned-limit", found["smallest_limit_bytes"])
    assert not passes(tapes, "--pinned-limit", found["limit_bytes"])


def test_another_process_can_be_taken_away(tmp_path):
    record(tmp_path, *scripted("take 5000 fork take 4000 exit 1"))
    (other,) = (part for part in report(tmp_path)["device"]["parts"] if part["bytes"] > 5000 * MIB)
    assert passes(tmp_path, "--without", other["name"])
    assert not passes(tmp_path, "--limit", "3G")


def test_a_job_without_a_framework_needs_its_floor(tmp_path):
    found = whatif(data_parallel(tmp_path, 4))
    assert 0 <= found["smallest_limit_bytes"] - found["floor_bytes"] < MIB
    assert passes(tmp_path, "--without", "Communicator::create_ring_buffers")


def test_a_log_without_figures_is_refused_clearly(tmp_path):
    (tmp_path / "job.log").write_text("Killed\n")
    result = oomtape("whatif", tmp_path / "job.log")
    assert result.returncode == 1 and "nothing to replay" in result.stderr
