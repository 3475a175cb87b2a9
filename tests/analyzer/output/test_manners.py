"""How every command behaves on a terminal, and in a pipeline."""

import os
import re
import shlex
import signal
import subprocess

import pytest
from support.live import eventually, scripted
from support.product import OOMTAPE, execute, oomtape
from support.ranks import data_parallel
from support.terminal import Terminal, on_terminal

COLOUR = re.compile(r"\x1b\[[\d;]*m")
PROGRESS = re.compile(r"\r\x1b\[K(?:[^\r]*\.\.\. \d+ s)?")
PAGES = ["report", "compare", "whatif", "top", "pack", "doctor"]


@pytest.fixture(scope="module")
def calls(tmp_path_factory):
    folder = tmp_path_factory.mktemp("manners")
    one, four = (data_parallel(folder / str(ranks), ranks) for ranks in (1, 4))
    return {
        "report": ["report", four],
        "bins": ["bins", four],
        "compare": ["compare", one, four],
        "whatif": ["whatif", four],
        "top": ["top", one, "--once"],
        "pack": ["pack", four, "--force", "-o", folder / "pack"],
        "export": ["export", four, "--format=csv", "-o-"],
        "doctor": ["doctor", "-o", "/proc/tapes", "--python=false"],
    }


def shown(*arguments, **options):
    return PROGRESS.sub("", on_terminal(OOMTAPE, *arguments, **options))


@pytest.mark.parametrize("command", PAGES)
def test_colour_is_for_terminals_that_want_it_and_adds_no_word(calls, command):
    coloured = shown(*calls[command])
    assert COLOUR.search(coloured)
    for variables in [{"NO_COLOR": "1"}, {"TERM": "dumb"}]:
        assert shown(*calls[command], env=variables) == COLOUR.sub("", coloured)
    assert "\x1b" not in oomtape(*calls[command], env={"TERM": "xterm"}).stdout


@pytest.mark.parametrize("columns", [40, 57, 80])
@pytest.mark.parametrize("command", PAGES)
def test_text_fits_the_terminal(calls, command, columns):
    lines = COLOUR.sub("", shown(*calls[command], columns=columns)).splitlines()
    lines = [line for line in lines if not line.lstrip().startswith("LD_PRELOAD=/")]  # kept whole
    assert columns - 15 < max(map(len, lines)) <= columns


def test_columns_is_obeyed_on_a_terminal_only(calls):
    narrow = {"COLUMNS": 60, "NO_COLOR": 1}
    assert shown(*calls["report"], env=narrow) == shown(*calls["report"], env=narrow, columns=60)
    assert oomtape(*calls["report"], env=narrow).stdout == oomtape(*calls["report"]).stdout


def test_json_is_plain_on_a_terminal(calls):
    assert shown(*calls["report"], "--json") == oomtape(*calls["report"], "--json").stdout


def test_the_report_after_a_job_and_an_error_follow_standard_error(tmp_path):
    job = "run", "-o", tmp_path, *scripted("take 5000 take 4000 exit 1")
    text = shown(*job, columns=60, stdout=subprocess.DEVNULL).partition("oomtape:")[0]
    assert COLOUR.search(text) and max(map(len, COLOUR.sub("", text).splitlines())) <= 60
    assert COLOUR.search(shown("report", tmp_path / "missing"))
    assert not COLOUR.search(shown("report", tmp_path / "missing", env={"NO_COLOR": 1}))


@pytest.mark.parametrize("arguments", [["pack"], ["export", "--format=pprof"]])
def test_binary_output_is_kept_from_a_terminal(calls, arguments):
    assert "this is a terminal" in shown(*arguments, calls["report"][1], "-o-")


def test_slow_work_shows_progress_which_is_gone_afterwards(tmp_path):
    os.mkfifo(slow := tmp_path / "job.log")
    with Terminal(OOMTAPE, "report", slow) as terminal:
        with Terminal(OOMTAPE, "report", slow, env={"TERM": "dumb"}) as dumb:
            with Terminal(OOMTAPE, "report", slow, stdout=subprocess.PIPE) as piped:
                eventually(lambda: "reading... 1 s" in terminal.output())
                assert dumb.output() == piped.output() == ""
        slow.write_text("Killed\n")
        terminal.finish()
        assert terminal.screen().startswith("No evidence") and "reading" not in terminal.screen()


@pytest.mark.parametrize("inherited", [signal.SIG_DFL, signal.SIG_IGN])
def test_a_closed_pipe_is_silent(calls, inherited):
    for arguments in [*calls.values(), ["--help"]]:
        reader, writer = os.pipe()
        os.close(reader)
        result = subprocess.run(
            [OOMTAPE, *arguments],
            stdout=writer,
            stderr=subprocess.PIPE,
            preexec_fn=lambda: signal.signal(signal.SIGPIPE, inherited),
        )
        os.close(writer)
        assert result.returncode == -signal.SIGPIPE and b"error" not in result.stderr


def test_a_job_keeps_an_ignored_sigpipe(tmp_path):
    job = "grep", "SigIgn", "/proc/self/status"
    ignore = {"preexec_fn": lambda: signal.signal(signal.SIGPIPE, signal.SIG_IGN)}
    assert oomtape("run", "-o", tmp_path, *job, **ignore).stdout == execute(*job, **ignore).stdout


def test_every_command_has_help_with_examples_that_it_accepts(tmp_path):
    commands = re.findall(r"^  (\w+)  +[A-Z]", oomtape("--help").stdout, re.MULTILINE)
    assert {"run", "bins", "export", *PAGES} <= set(commands)
    for command in commands:
        text = oomtape(command, "--help").stdout
        examples = re.findall(rf"^ *oomtape ({command}\b.*)", text.partition("Examples:")[2], re.M)
        assert examples and max(map(len, text.splitlines())) <= 100
        for example in examples:
            once = ["--once"] if command == "top" else []
            result = oomtape(*shlex.split(example), *once, cwd=tmp_path, env={"PATH": ""})
            assert result.returncode != 2, result.stderr
