"""PyTorch on a simulated machine that is set up for it. tests/gpu has what runs on hardware too."""

import pytest
from support.gpu_frameworks import TORCH, advice, blamed, recorded, simulated_python
from support.product import GIB, MIB, ROOT, SIMGPU, pools, record

pytestmark = pytest.mark.parametrize("version", TORCH)

PROLOGUE = """
import os, torch

def take(gib, device=0):
    return torch.empty(int(gib * 1024), 1 << 18, device=device)

def start_neighbour(gib, device):
    ready, alive = os.pipe(), os.pipe()
    if os.fork() == 0:
        os.close(alive[1])
        os.environ["OOMTAPE_DIR"] += "-neighbour"
        held = take(gib, device)
        os.write(ready[1], b"!")
        os._exit(len(os.read(alive[0], 1)))
    os.close(ready[1])
    assert os.read(ready[0], 1)
"""


@pytest.fixture
def job(version, tmp_path):
    def command(body):
        script = tmp_path / "job.py"
        script.write_text(PROLOGUE + body)
        return SIMGPU, *simulated_python(version), script

    return command


@pytest.fixture
def fail(job, tmp_path):
    return lambda body, **env: recorded(tmp_path / "out", *job(body), status=1, env=env)[0]


def test_a_neighbour_on_the_second_gpu_holds_the_memory(fail):
    body = "start_neighbour(5, 1); held = take(6, 0), take(2, 1), take(2, 1)"
    answer = fail(body, SIMGPU_DEVICES=2)
    (failure,) = blamed(answer)
    assert (answer["cause"], failure["pool"], failure["device"]) == ("held_elsewhere", "torch:1", 1)
    assert answer["holders"][0]["name"].startswith("another process")
    assert pools(answer["processes"][0])["torch:0"]["peak_in_use_bytes"] == 6 * GIB


def test_pinned_tensors_show_as_pytorch_rounds_them(fail):
    body = "held = [torch.empty(25 << 20, pin_memory=True) for _ in range(9)]"
    answer = fail(body, SIMGPU_PINNED="1G")
    assert (answer["cause"], answer["failure"]["requested_bytes"]) == ("pinned_host", 128 * MIB)
    assert pools(answer["processes"][0])["pinned"]["live_count"] == 8


def test_a_gradient_that_does_not_fit_is_not_put_down_to_the_batch(fail):
    body = """
import atexit, time
atexit.register(time.sleep, 0.1)  # for the autograd thread, as in the example
layer = torch.nn.Linear(40000, 30000, bias=False, device="cuda")
layer(torch.ones(8, 40000, device="cuda")).sum().backward()
"""
    answer = fail(body)
    assert (answer["cause"], answer["failure"]["shape"]) == ("capacity", [30000, 40000])
    assert "model smaller" in advice(answer) and "batch" not in advice(answer)


def test_the_evaluation_batch_of_the_example_is_named(version, tmp_path):
    example = ROOT / "examples" / "torch" / "eval_batch.py"
    answer, _ = recorded(tmp_path, SIMGPU, *simulated_python(version), example, status=1, env={})
    assert (answer["cause"], answer["failure"]["shape"]) == ("capacity", [128, 1024, 4096])
    assert "evaluate()" in answer["summary"] and "leading dimension, 128" in advice(answer)


def test_endless_shapes_leave_room_for_the_one_that_fails(fail):
    body = """
for length in range(1, 3000):
    torch.empty(length, 3, device="cuda")
take(9)
"""
    answer = fail(body)
    assert (answer["failure"]["shape"], answer["notes"]) == ([9216, 1 << 18], [])


def test_a_job_that_stays_on_the_cpu_is_left_alone(job, tmp_path):
    body = """
print(torch.ones(3, 5).t().clone().sum().item())
for wrong in lambda: torch.empty(1 << 60), lambda: torch.empty(-1), lambda: torch.ones(1).sum(3):
    try:
        wrong()
    except (RuntimeError, IndexError) as error:
        print(type(error).__name__)
"""
    result = record(tmp_path / "out", *job(body))
    assert result.stdout.split() == ["15.0", "RuntimeError", "RuntimeError", "IndexError"]
    assert not (tmp_path / "out").exists()


def test_a_hole_among_large_blocks_is_of_no_use_to_a_small_request(fail):
    body = """
weights = take(0.004)  # in a segment of 20 MiB
kept = []
for step in range(10_000):
    activations = [take(1 / 1024) for _ in range(8)]
    del activations
    kept.append(take(1 / 1024))
"""
    answer = fail(body, SIMGPU_MEMORY="1G")
    failure = answer["failure"]
    assert failure["free_bytes"] >= 16 * MIB and failure["largest_free_bytes"] < MIB
    assert answer["cause"] == "growth"


def test_small_requests_that_exhaust_their_own_segments_are_fragmentation(fail):
    body = "weights = take(0.004); held = [take(1 / 1024) for _ in range(2000)]"
    answer = fail(body, SIMGPU_MEMORY="1G")
    assert answer["cause"] == "fragmentation" and "up to 1 MiB apart" in answer["summary"]
