"""`oomtape top`, and `report`, on jobs that are running."""

import json
import signal

import pytest
from support.clones import write_ranks
from support.gpu_frameworks import TORCH, simulated_python
from support.live import Live, eventually, read_line
from support.obedient import Job, perform
from support.product import BUILD, GIB, MIB, OOMTAPE, SIMGPU, oomtape, pools, recording, report
from support.terminal import Terminal

DEVICE = 8 * GIB - 256 * MIB  # what a context leaves
QUICKLY = "--interval", 0.05


def top(*arguments):
    result = oomtape("top", "--once", "--json", *arguments)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def test_it_follows_a_job_and_agrees_with_the_report(tmp_path):
    with Job(tmp_path) as job:
        job.do("take_in('weights', 1024 * MIB), take_in('cache', 100 * MIB), train(30, 0)")
        answer = top(tmp_path)
        (process,) = answer["processes"]
        (pool,) = process["pools"]
        assert answer["running"] and (process["fate"], process["pid"]) == ("running", job.pid)
        assert (pool["in_use_bytes"], pool["peak_in_use_bytes"]) == (1124 * MIB, 1220 * MIB)
        assert answer["headroom_bytes"] == pool["headroom_bytes"] == DEVICE - 1220 * MIB
        assert [(it["name"], it["bytes"]) for it in pool["holders"]] == [
            ("weights (job.py:1)", 1024 * MIB),
            ("cache (job.py:1)", 100 * MIB),
        ]
        assert process["growth_checked"] and (process["growth"], process["failure"]) == (None, None)

        job.do("train(200, 4 * MIB)")
        growth, reported = top(tmp_path)["processes"][0]["growth"], report(tmp_path)
        assert growth["bytes_per_step"] == pytest.approx(4 * MIB, rel=0.05)
        assert growth["steps_to_limit"] == reported["growth"]["steps_to_limit"]
        assert (reported["cause"], reported["processes"][0]["fate"]) == ("none", "running")
        assert "reaches the limit" in oomtape("top", "--once", tmp_path).stdout.replace(
            "\n" + " " * 10, " "
        )

        job.do("take(7 << 30)")
        assert top(tmp_path)["processes"][0]["failure"]["outcome"] == "fatal"
        assert "no progress since" in oomtape("top", "--once", tmp_path).stdout
        job.do("train(20, 0)")
        assert top(tmp_path)["processes"][0]["failure"]["outcome"] == "survived"
        job.finish()
    answer = top(tmp_path)
    assert not answer["running"] and "7 GiB refused" in answer["ending"]


@pytest.mark.parametrize("environment", TORCH)
def test_a_frameworks_pool_comes_first_with_its_largest_hole(tmp_path, environment):
    (script := tmp_path / "job.py").write_text(
        "import torch\n"
        "kept = [torch.empty(n << 20, dtype=torch.uint8, device='cuda') for n in (40, 64, 30)]\n"
        "del kept[1]\n"
        "print(torch.cuda.memory_allocated(), torch.cuda.memory_reserved(), flush=True)\n"
        "input()\n"
    )
    with Live(SIMGPU, *simulated_python(environment), script, env=recording(tmp_path)) as job:
        figures = [int(word) for word in job.line().split()]
        pool, driver = top(tmp_path)["processes"][0]["pools"]
    assert (pool["name"], pool["largest_free_bytes"]) == ("torch:0", 64 * MIB)
    assert [pool["in_use_bytes"], pool["reserved_bytes"]] == figures
    assert (driver["holders"][0]["name"], driver["largest_free_bytes"]) == ("torch:0", None)


def test_a_job_that_wraps_its_ring_all_the_time_is_read_whole_and_goes_on(tmp_path):
    (ledger := tmp_path / "ledger").write_bytes(bytes(MIB))
    variables = {**recording(tmp_path), "OOMTAPE_SIZE": "4M"}
    with Live(
        "nice", "-19", SIMGPU, BUILD / "tests" / "churn_job", ledger, 1, env=variables
    ) as job:
        eventually(lambda: oomtape("top", "--once", tmp_path).returncode == 0)

        def allocations():
            for process in top(tmp_path)["processes"] + report(tmp_path)["processes"]:
                assert (process["fate"], process["complete"]) == ("running", True)
            return pools(process)["cuda:0"]["allocations"]

        before = allocations()
        eventually(lambda: allocations() > before)
        assert job.poll() is None


def test_it_takes_the_newest_run_that_is_running_and_names_the_others(tmp_path):
    with Job(tmp_path, OOMTAPE_RUN="a") as first, Job(tmp_path, OOMTAPE_RUN="b") as second:
        first.do("take(1)")
        second.do("take(1)")
        perform(tmp_path, "take(1)", OOMTAPE_RUN="c")
        answer = top(tmp_path)
        assert sorted([answer["run"], *answer["other_running_runs"]]) == ["a", "b"]
        assert top(tmp_path, "--run", "c")["running"] is False


def test_one_look_needs_a_tape(tmp_path):
    (tmp_path / "job.log").write_text("Killed\n")
    for source, cause in [
        ("", "no tape here yet"),
        ("new", "no tape here yet"),
        ("job.log", "report"),
    ]:
        result = oomtape("top", "--once", "--json", tmp_path / source)
        assert (result.returncode, result.stdout) == (1, "") and cause in result.stderr


def test_in_a_pipe_it_waits_for_the_new_job_and_prints_each_look_until_that_is_over(tmp_path):
    perform(tmp_path, "take(1)")
    waits = "sh", "-c", 'echo started; read _; exec "$@"', "-"
    with Job(tmp_path, OOMTAPE, "run", "-o", tmp_path, *waits) as job:
        job.line()
        with Live(OOMTAPE, "top", tmp_path, "--json", *QUICKLY) as watcher:
            assert "waiting for a tape" in read_line(watcher.stderr)
            job.do("\ntake(MIB)")
            assert json.loads(watcher.line())["running"]
            job.finish()
            *_, last = watcher.communicate(timeout=90)[0].splitlines()
    assert watcher.returncode == 0 and "exited with status 0" in json.loads(last)["ending"]


def test_the_screen_waits_then_follows_the_job_and_its_own_size_and_stays_after_the_end(tmp_path):
    with Terminal(OOMTAPE, "top", *QUICKLY, env={"OOMTAPE_DIR": tmp_path / "out"}) as terminal:
        terminal.showing("Waiting for a tape")
        with Job(tmp_path / "out") as job:
            job.do("take_in('weights\\x1b[2J', 300 * MIB)")
            terminal.showing("1 of 1 process running", "300 MiB", "PEAK", "weights (job.py:1)")
            terminal.resize(50, 12)
            eventually(lambda: "PEAK" not in terminal.screen())
            assert terminal.showing("HEADROOM", "7.46 GiB").splitlines()[11].startswith("q: quit")
            job.finish()
        terminal.showing("has ended", "oomtape report")
        terminal.type("q")
        terminal.finish()
        assert terminal.returncode == 0 and terminal.is_as_it_was()


def test_hundreds_of_ranks_fit_the_screen_with_the_worst_first(tmp_path):
    works = {"calm": "take(MIB)", "tight": "take(7 << 30)", "leak": "train(200, MIB)"}
    for name, work in works.items():
        perform(tmp_path / name, work, OOMTAPE_RUN="r")
    calm, tight, leak = (next((tmp_path / name).glob("*.tape")).read_bytes() for name in works)
    write_ranks(tmp_path / "job", [*[calm] * 217, tight, *[calm] * 81, leak])
    assert len(top(tmp_path / "job")["processes"]) == 300
    with Terminal(OOMTAPE, "top", tmp_path / "job", rows=24) as terminal:
        rows = terminal.showing("of 300", "in rank 299 on").splitlines()
        assert rows[3].startswith("> rank 299") and "+1 MiB/step" in rows[3]
        assert rows[4].startswith("  rank 217")
        terminal.type("\x1b[B")
        terminal.showing("> rank 217", "in rank 217 on")
        terminal.type("\x1b[6~" * 10 + "k")
        terminal.showing("> rank 118", "in rank 118 on")


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM])
def test_the_terminal_is_given_back_when_a_signal_ends_it(tmp_path, ending):
    with Terminal(OOMTAPE, "top", tmp_path) as terminal:
        terminal.showing("Waiting")
        terminal.type("\x03") if ending == signal.SIGINT else terminal.send_signal(ending)
        terminal.finish()
        assert terminal.returncode == -ending and terminal.is_as_it_was()


def test_the_shell_has_its_terminal_while_top_is_suspended(tmp_path):
    with Terminal("bash", "--norc", "-i", env={"PS1": "prompt>", "HISTFILE": ""}) as terminal:
        terminal.type(f"{OOMTAPE} top {tmp_path}\n")
        terminal.showing("Waiting")
        terminal.type("\x1a")
        terminal.showing("Stopped")
        assert "\x1b[?1049l" in terminal.output()
        terminal.type("fg\n")
        eventually(lambda: terminal.output().count("\x1b[?1049h") == 2)
        terminal.type("q")
        eventually(lambda: terminal.output().count("\x1b[?1049l") == 2)
