"""What a released version wrote still opens, whole.

Each folder in released/ is one format version. Beside each file is what its own release read in it.
Add files, and never change one.
"""

import json
from pathlib import Path

import pytest
from support.product import oomtape, report

RELEASED = Path(__file__).with_name("released")
FILES = sorted(path for path in RELEASED.glob("*/*") if path.suffix != ".json")


def is_within(expected, found):
    if isinstance(expected, dict):
        return all(is_within(value, found[key]) for key, value in expected.items())
    if isinstance(expected, list):
        return len(expected) == len(found) and all(map(is_within, expected, found))
    return expected == found


def test_each_format_has_a_tape_and_a_pack():
    assert {(path.parent.name, path.suffix) for path in FILES} >= {("1", ".tape"), ("1", ".pack")}


@pytest.mark.parametrize("path", FILES, ids=lambda path: f"{path.parent.name}-{path.name}")
def test_a_released_file_gives_the_same_facts(path, tmp_path):
    expected = json.loads(path.with_suffix(".json").read_text())
    answer = report(path)
    assert is_within(expected, answer), json.dumps(answer, indent=1)
    assert all(process["complete"] for process in answer["processes"])
    for command in ["bins"], ["whatif"], ["export", "--format", "csv", "-o", tmp_path / "out"]:
        assert oomtape(*command, path).returncode == 0
