"""`oomtape compare`, on the example and on real frameworks."""

import pytest
from support.environments import python_of
from support.gpu_frameworks import TORCH, simulated_python
from support.product import GIB, MIB, SIMGPU, compare, oomtape, record, report
from support.ranks import data_parallel
from support.tensorflow_jobs import NEWEST, cpu_bfc

BUFFERS = ["Communicator::create_ring_buffers", "Communicator::create_fusion_buffer"]


@pytest.fixture(scope="module")
def one(tmp_path_factory):
    return data_parallel(tmp_path_factory.mktemp("one"), 1)


@pytest.fixture(scope="module")
def four(tmp_path_factory):
    return data_parallel(tmp_path_factory.mktemp("four"), 4, "--even-batches")


def names(answer):
    return [row["name"] for row in answer["differences"]]


def test_four_ranks_hold_communication_buffers_and_four_times_the_pinned_memory(one, four):
    answer = compare(one, four)
    assert (names(answer), answer["parting"]["position"]) == (BUFFERS, 0)
    assert [answer[side]["host"]["pinned_bytes"] for side in "ab"] == [GIB, 4 * GIB]
    text = oomtape("compare", one, four).stdout
    assert text.startswith("Each rank of B holds 1.44 GiB more than A")
    assert "4 times the pinned memory" in " ".join(text.split())
    assert "first part in start-up" in text and "bbb" in text and "###" in text
    assert oomtape("compare", four, one).stdout.count("\nGone ") == 1


def test_a_refused_request_counts_as_demand(one, tmp_path):
    answer = compare(one, data_parallel(tmp_path, 4))
    largest = answer["differences"][0]
    assert (largest["name"], largest["refused_in_b"]) == ("zero_feature_gradients", True)
    assert largest["b_bytes"] == answer["b"]["refused_bytes"] == largest["a_bytes"] * 3 // 2


def test_ranks_on_one_gpu_and_pinned_memory_that_does_not_fit_open_the_answer(one, tmp_path):
    same = compare(one, data_parallel(tmp_path / "same", 4, "--same-gpu"))
    assert same["summary"].startswith("In B, 4 ranks share one GPU")
    pinned = compare(one, data_parallel(tmp_path / "pinned", 4, SIMGPU_PINNED="3G"))
    assert pinned["summary"].startswith("B's host needs 4 times the pinned memory")


def test_what_a_run_died_too_early_to_reach_is_not_gone(one, tmp_path):
    answer = compare(one, data_parallel(tmp_path, 4, SIMGPU_CONTEXT="6500M"))
    assert all(row["delta_bytes"] > 0 for row in answer["differences"])
    assert answer["a"]["unreached_bytes"] > 4 * GIB and BUFFERS[0] in names(answer)


@pytest.mark.parametrize(("size", "status"), [("1G", 3), ("1.5GiB", 0), ("0", 3), ("much", 2)])
def test_fail_above_judges_the_peaks(one, four, size, status):
    assert oomtape("compare", one, four, "--fail-above", size).returncode == status
    assert oomtape("compare", four, one, "--fail-above", "0").returncode == 0


def test_one_directory_gives_its_two_newest_runs(tmp_path):
    for ranks in (2, 1, 4):
        data_parallel(tmp_path, ranks, "--even-batches")
    answer = compare(tmp_path, tmp_path)
    assert (answer["a"]["ranks"], answer["b"]["ranks"]) == (1, 4)
    assert compare(tmp_path, tmp_path, "--run-a", answer["b"]["run"])["equal"]


def test_an_input_without_memory_is_refused_clearly(one, tmp_path):
    (tmp_path / "job.log").write_text("Epoch 1/5\n")
    result = oomtape("compare", one, tmp_path / "job.log")
    assert result.returncode == 1 and "nothing to compare" in result.stderr


TORCH_JOB = """
import sys, torch

def step(weights, rows):
    batch = torch.ones(rows, 1024, device="cuda")
    hidden = batch * weights
    EDIT
    wide = torch.ones(rows, 4096, device="cuda")
    return hidden.sum() + wide.sum()

weights = torch.ones(1024, device="cuda")
for number in range(20):
    step(weights, 1024 if number < int(sys.argv[1]) else 2048)
"""


@pytest.fixture(scope="module", params=TORCH)
def torch_run(request, tmp_path_factory):
    def run(name, edit="pass", small_steps=20):
        folder = tmp_path_factory.mktemp(name)
        script = folder / f"{name}.py"
        script.write_text(TORCH_JOB.replace("EDIT", edit))
        result = record(folder, SIMGPU, *simulated_python(request.param), script, small_steps)
        assert result.returncode == 0, result.stderr
        return folder

    before = run("before")
    return lambda *arguments, **options: compare(before, run(*arguments, **options))


def test_an_edit_that_moves_lines_shows_as_only_what_it_added(torch_run):
    answer = torch_run("after", edit="# new\n    cache = torch.ones(3, 1024, 1024, device='cuda')")
    (row,) = answer["differences"]
    assert (row["name"], row["a_bytes"], row["b_bytes"]) == ("step (after.py:8)", 0, 12 * MIB)


def test_timelines_part_at_the_step_where_the_batch_doubles(torch_run):
    answer = torch_run("before", small_steps=12)
    assert (answer["parting"]["position"], answer["parting"]["exact"]) == (13, True)
    largest = answer["differences"][0]
    assert (largest["name"], largest["delta_bytes"]) == ("step (before.py:8)", 16 * MIB)


KERAS_JOB = """
import tensorflow as tf
layers = tf.keras.layers
model = tf.keras.Sequential([*(layers.Conv2D(16, 3) for _ in range(3)), layers.Flatten()])
model.compile("adam", "mse")
data = tf.data.Dataset.from_tensors((tf.ones([32, 28, 28, 1]), tf.ones([32, 22 * 22 * 16])))
model.fit(data.repeat(100), verbose=0)
"""


@pytest.mark.parametrize("environment", NEWEST)
def test_two_runs_of_keras_are_equal_within_their_noise_or_differ_by_order(tmp_path, environment):
    for name in "ab":
        record(tmp_path / name, python_of(environment), "-c", KERAS_JOB, env=cpu_bfc(1024))
    assert report(tmp_path / "a")["steps"]["count"] == 100
    answer = compare(tmp_path / "a", tmp_path / "b")
    peaks = [[it["peak_bytes"] for it in answer["timelines"][side]["stretches"]] for side in "ab"]
    # Each run may keep to an order of its own, so that its steps show too little of the noise.
    by_order = any("were scheduled" in note for note in answer["notes"])
    assert "equal within their noise" in answer["summary"] or by_order, (answer["summary"], peaks)
    assert answer["equal"] != by_order
