"""`oomtape doctor` itself. The same check runs on hardware and on the simulated GPU."""

import json
import os
import sys

from support.product import OOMTAPE, execute


def test_doctor_sees_an_allocation_and_the_probes_of_each_framework(gpu, tmp_path):
    python = os.environ.get("OOMTAPE_GPU_PYTHON", sys.executable)
    result = execute(
        *gpu, OOMTAPE, "doctor", "--json", "--python", python, cwd=tmp_path, timeout=300
    )
    answer = json.loads(result.stdout)
    results = {check["name"]: check["result"] for check in answer["checks"]}
    assert answer["works"] and results["stacks"] == results.get("torch", "ok") == "ok", answer
