"""`cmake --install`, with its man page and completions."""

import re
import shlex
from pathlib import Path

import pytest
from support.live import scripted
from support.product import BUILD, execute, oomtape


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    root = tmp_path_factory.mktemp("staged") / "a root"
    execute("cmake", "--install", BUILD, "--prefix", "/opt/x", env={"DESTDIR": root}, check=True)
    return root / "opt" / "x"


@pytest.fixture(scope="module")
def options():
    """Each command's long options, by its help."""
    listing = re.split("(?i)subcommands:\n", oomtape("--help").stdout)[1].partition("\n\n")[0]
    found = {
        command: set(re.findall(r"^ +(?:-\w, *)?(--[\w-]+)", oomtape(command, "-h").stdout, re.M))
        for command in re.findall(r"^  (\w+)", listing, re.M)
    }
    assert "--by" in found["report"]
    return found


def test_the_installed_program_records_with_the_installed_shim(prefix, tmp_path):
    run = prefix / "bin" / "oomtape", "run", "-o", tmp_path / "out", "--"
    env = {"TMPDIR": tmp_path}
    preloaded = execute(*run, "printenv", "LD_PRELOAD", env=env).stdout.strip()
    assert Path(preloaded).resolve().is_relative_to(prefix)
    assert "oversized_request" in execute(*run, *scripted("take 9000"), env=env).stderr


def test_the_simulated_gpu_is_not_installed(prefix):
    assert [path.name for path in prefix.rglob("*.so*")] == ["liboomtape.so"]


def test_the_man_page_has_every_command_with_its_options(prefix, options):
    page = prefix / "share" / "man" / "man1" / "oomtape.1"
    result = execute("man", "--warnings", "--local-file", page, env={"MANWIDTH": 200})
    assert result.stderr == ""
    parts = re.split(r"^   oomtape (\w+) \[OPTIONS\]", result.stdout, flags=re.M)[1:]
    found = {
        command: set(re.findall(r"^ {7}(?:-\w, )?(--[\w-]+)", text, re.M)) | {"--help"}
        for command, text in zip(parts[::2], parts[1::2], strict=True)
    }
    assert found == options
    assert "oomtape run -- python train.py" in result.stdout


def in_bash(share, line):
    words = line.split(" ")
    script = f"""source "$0"; COMP_WORDS=({shlex.join(words)}); COMP_CWORD={len(words) - 1}
        _oomtape oomtape "${{COMP_WORDS[-1]}}" "${{COMP_WORDS[-2]}}"; echo "${{COMPREPLY[@]}}" """
    result = execute("bash", "-c", script, share / "bash-completion" / "completions" / "oomtape")
    return result, result.stdout.split()


def in_fish(share, line):
    file = share / "fish" / "vendor_completions.d" / "oomtape.fish"
    script = "function oomtape; end; source $argv[1]; complete --do-complete $argv[2]"
    result = execute("fish", "--no-config", "-c", script, file, line)
    return result, [row.partition("\t")[0] for row in result.stdout.splitlines()]


def in_zsh(share, line):
    result = execute("zsh", "-f", Path(__file__).with_name("complete.zsh"), share, line)
    return result, result.stdout.split()


@pytest.fixture(params=[in_bash, in_fish, in_zsh])
def complete(request, prefix, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))

    def offered(line):
        result, words = request.param(prefix / "share", line)
        assert result.stderr == ""
        return set(words)

    return offered


def test_a_shell_completes_every_command_and_its_options(complete, options):
    assert {word for word in complete("oomtape ") if word[0] != "-"} == set(options)
    for command, names in options.items():
        assert complete(f"oomtape {command} --") == names


def test_a_shell_completes_an_options_choices(complete):
    assert complete("oomtape report --by ") == {"op", "scope", "line", "function"}
    assert complete("oomtape bins tapes --at ") == {"failure", "peak", "end"}


def test_a_shell_completes_the_jobs_command_and_not_oomtapes_options_after_the_dashes(complete):
    assert "printenv" in complete("oomtape run -o tapes -- printe")
    assert "--output" not in complete("oomtape run -- true --")
