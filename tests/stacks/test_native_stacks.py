"""Native stacks and their symbols."""

import shutil
from pathlib import Path

import pytest
from support.product import BUILD, oomtape, record, report

JOB = BUILD / "tests" / "frames_job"
SOURCE = Path(__file__).with_name("frames_job.cpp")


def line_of(comment):
    return 1 + [line.endswith(comment) for line in SOURCE.read_text().splitlines()].index(True)


@pytest.mark.parametrize(("seed", "where"), [(1, "main"), (2, "thread"), (3, "fiber"), (4, "main")])
def test_stacks_equal_those_of_libgccs_unwinder(tmp_path, seed, where):
    lines = record(tmp_path, JOB, seed, where).stdout.splitlines()
    expected = {size: stack for size, *stack in (map(int, line.split()) for line in lines)}
    failures = report(tmp_path)["processes"][0]["failures"]
    recorded = {
        failure["requested_bytes"]: [
            frame["offset"] + (1 if frame["module"] else 0)
            for frame in failure["stack"]
            if not frame["inlined"]
        ][1:]
        for failure in failures
    }
    assert len(recorded) >= 10
    assert recorded == {size: expected[size] for size in recorded}


def test_frames_are_demangled_with_files_lines_and_inlined_calls(tmp_path):
    record(tmp_path, JOB, 1, "main")
    inner, outer = report(tmp_path)["failure"]["stack"][:2]
    assert "inlined_request" in inner["function"]
    assert (inner["line"], inner["inlined"]) == (line_of("// the request"), True)
    assert outer["function"] == "(anonymous namespace)::request()"
    assert (Path(outer["file"]).name, outer["line"]) == (
        SOURCE.name,
        line_of("// the inlined call"),
    )
    assert outer["module"] == str(JOB)


@pytest.mark.parametrize(
    ("change", "said"), [("replace", "has changed"), ("remove", "is not here")]
)
def test_a_binary_that_is_not_the_recorded_one_gives_no_names_and_a_note(tmp_path, change, said):
    job = Path(shutil.copy(JOB, tmp_path))
    record(tmp_path, job, 1, "main")
    job.unlink()
    if change == "replace":
        shutil.copy(BUILD / "tests" / "driver_job", job)
    assert report(tmp_path)["failure"]["stack"][0]["function"] is None
    assert f"{job} {said}" in " ".join(oomtape("report", tmp_path).stdout.split())
