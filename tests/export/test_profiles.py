"""A framework's regions are in the driver's pool too, and a profile counts each byte once."""

import pytest
from support.exports import export, perfetto_tracks, pprof, pprof_total, read_with
from support.gpu_frameworks import TORCH, simulated_python, torch_setting
from support.product import ROOT, SIMGPU, pools, record, report
from support.tensorflow_jobs import NEWEST, TensorFlow, cpu_bfc


@pytest.mark.parametrize("setting", ["", "expandable_segments:True"])
@pytest.mark.parametrize("environment", TORCH)
def test_pytorchs_profile_has_its_tensors_and_not_its_segments(tmp_path, environment, setting):
    job = *simulated_python(environment), ROOT / "examples/torch/eval_batch.py"
    record(tapes := tmp_path / "out", SIMGPU, *job, env=torch_setting(environment, setting))
    answer = report(tapes)
    pool = pools(answer["processes"][0])["torch:0"]
    path, _ = export(tapes, "pprof")
    assert pprof_total(path) == answer["failure"]["in_use_bytes"]
    assert pprof_total(path, "peak_space") == pool["peak_in_use_bytes"]
    assert pprof_total(path, "alloc_objects") == pool["allocations"]
    assert "evaluate (eval_batch.py)" in pprof(path, "-top")
    (tracks,) = perfetto_tracks(export(tapes, "perfetto")[0]).values()
    assert tracks["torch:0 reserved"][-1]["value"] == pool["reserved_bytes"]


@pytest.mark.parametrize("environment", NEWEST)
def test_tensorflows_ops_shapes_and_steps_reach_the_tables(tmp_path, environment):
    tensorflow = TensorFlow(environment)
    recorded = tensorflow.record(tmp_path / "out", "keras_fit.py", "graph", 2, env=cpu_bfc(256))
    rows = read_with("pandas", export(recorded.tapes, "csv")[0])
    assert [
        (row["pool"], row["op"] or "", row["dtype"] or "", (row["step"] or "")[3:])
        for row in rows
        if row["event"] == "allocate"
    ] == [(it["pool"], it["op"], it["dtype"], it["step"]) for it in recorded.allocations()]
    assert "Conv2D" in pprof(export(recorded.tapes, "pprof")[0], "-top", "-alloc_space")
