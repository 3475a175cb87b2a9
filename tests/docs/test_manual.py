"""The manual's commands run, its links lead somewhere, and its reference is complete."""

import os
import re
import shutil

import pytest
from support.environments import python_of
from support.product import BUILD, OOMTAPE, ROOT, SHIM, SIMGPU, execute, oomtape
from support.ranks import data_parallel

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
# By how they start.
NOT_RUN = {
    "they build or test the project": ("scripts/", "OOMTAPE_ENVIRONMENTS="),
    "tests/release runs them": ("tar ", "oomtape-0.", "pip install", "sudo cmake"),
    "they need a container engine": ("docker ", "apptainer "),
    "it serves until it is stopped": ("go tool pprof -http",),
}


def commands_in(page):
    for block in re.findall(r"^```sh\n(.*?)^```", page.read_text(), re.M | re.S):
        for line in block.replace("\\\n", " ").splitlines():
            yield re.sub(r"\s+#.*", "", line)


def commands():
    every = dict.fromkeys(command for page in PAGES for command in commands_in(page))
    return [it for it in every if not it.startswith(sum(NOT_RUN.values(), ()))]


@pytest.fixture(scope="module")
def shell(tmp_path_factory):
    """Runs a command in a folder with all that the manual speaks of. train.py is refused."""
    home = tmp_path_factory.mktemp("home")
    python = python_of("tensorflow")
    programs = {
        "python": f'exec {SIMGPU} {python} "$@"',
        "srun": 'shift; exec "$@"',
        "dmesg": "echo '[Mon Jan  1 00:00:00 2024] Linux version 6.1.0'",
    }
    for folder in "bin", "packs":
        (home / folder).mkdir()
    for name, script in programs.items():
        (home / "bin" / name).write_text(f"#!/bin/sh\n{script}\n")
        (home / "bin" / name).chmod(0o755)
    (home / "build").symlink_to(BUILD)
    (home / "examples").symlink_to(ROOT / "examples")
    shutil.copy(ROOT / "examples" / "tensorflow" / "eval_batch.py", home / "train.py")
    env = {
        "PATH": f"{home}/bin:{OOMTAPE.parent}:{os.environ['PATH']}",
        "HOME": home,
        "LD_LIBRARY_PATH": SIMGPU.parent,
        "SIMGPU_STATE": home / "gpu",
    }
    places = {
        "/path/to/liboomtape.so": SHIM,
        "/opt/venv/bin/python": python,
        "/scratch/tapes": "four-gpus",
    }

    def run(command):
        for name, place in places.items():
            command = command.replace(name, str(place))
        return execute("bash", "-o", "pipefail", "-c", command, cwd=home, env=env, timeout=300)

    data_parallel(home / "one-gpu", 1)
    data_parallel(home / "four-gpus", 4)
    run("oomtape run -- sh -c 'python train.py >job.out 2>job.log'")
    for name in "job.err", "rank0.log", "slurm-123.out":
        shutil.copy(home / "job.log", home / name)
    return run


@pytest.mark.parametrize("command", commands())
def test_a_command_of_the_manual_works(shell, command):
    if re.search(r"python (train|examples)|build/examples", command):
        # The job is meant to fail. Its tapes are kept from the other commands.
        result = shell(f"unset SIMGPU_STATE; OOMTAPE_DIR=again {command}")
        assert re.search("out of memory|OOM|Segmentation", result.stderr + result.stdout, re.I), (
            result
        )
    else:
        result = shell(command)
        assert result.returncode == 0, result
        assert result.stdout or result.stderr or command.startswith("diff")


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return {re.sub(r"[^\w -]", "", it.lower()).replace(" ", "-") for it in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists(), file
        assert not anchor or anchor in anchors_of(target), f"{file}#{anchor}"
    assert page.parent == ROOT or f"(docs/{page.name}" in PAGES[0].read_text()


def test_the_reference_has_every_command_with_all_its_options():
    synopsis = re.search(r"```text\n(.*?)```", (ROOT / "docs" / "reference.md").read_text(), re.S)[
        1
    ]
    listed = {
        it.split()[0]: set(re.findall(r"(?<![\w-])--?[a-z][a-z-]*", it))
        for it in synopsis.split("oomtape ")[1:]
    }
    names = re.findall(r"^  ([a-z]+)  +[A-Z]", oomtape("--help").stdout, re.M)
    options = {
        name: set(re.findall(r"^  (--?[a-z][a-z-]*)", oomtape(name, "--help").stdout, re.M))
        - {"-h"}
        for name in names
    }
    assert listed == options
