"""Each export, read by the program that it is for."""

import csv
import os
import resource
import signal

import pytest
from support.clones import clone
from support.cores import kernel_core
from support.exports import export, perfetto_tracks, pprof, pprof_total, read_with
from support.live import Live, eventually
from support.obedient import Job, perform
from support.product import (
    BUILD,
    GIB,
    MIB,
    OOMTAPE,
    SIMGPU,
    oomtape,
    pools,
    recording,
    report,
)
from support.ranks import data_parallel

FORMATS = ["csv", "perfetto", "pprof"]
TEXTS = ["=cmd()", "</script><img onerror=alert(1)>", 'a,"b";c', "@SUM(1)", "-2+3", "größe"]
LOG = """\
2024-01-02 03:04:05.000000: W bfc_allocator.cc:1] Allocator (GPU_0_bfc) ran out of memory trying \
to allocate 2.00MiB (rounded to 2097152)requested by op {op}
2024-01-02 03:04:05.000001: I bfc_allocator.cc:1] BFCAllocator dump for GPU_0_bfc
2024-01-02 03:04:05.000002: I bfc_allocator.cc:1] Next region of size 4194304
2024-01-02 03:04:05.000003: I bfc_allocator.cc:1] InUse at 7f0000000000 of size 3145728 next 1
2024-01-02 03:04:05.000004: I bfc_allocator.cc:1] Free  at 7f0000300000 of size 1048576 next 2
2024-01-02 03:04:05.000005: I bfc_allocator.cc:1]      Summary of in-use Chunks by size:
2024-01-02 03:04:05.000006: I bfc_allocator.cc:1] Sum Total of in-use chunks: 3.00MiB
2024-01-02 03:04:05.000007: I bfc_allocator.cc:1] Stats:
Limit: 4194304
InUse: 3145728
MaxInUse: 3145728
NumAllocs: 12
"""


@pytest.fixture(scope="module")
def ranks(tmp_path_factory):
    return data_parallel(tmp_path_factory.mktemp("ranks") / "out", 4)


@pytest.fixture(scope="module")
def wrapped(tmp_path_factory):
    """A job whose ring is far too small, with a spike that only its peak's segment keeps."""
    tapes = tmp_path_factory.mktemp("wrapped") / "out"
    work = "churn(60_000, 1)", "free(take(4 << 30))", "churn(60_000, 2)", "take(9 << 30)"
    first, _, second, _ = perform(tapes, *work, OOMTAPE_SIZE="256K")
    return tapes, first + second


@pytest.mark.parametrize("seed", range(2))
def test_pandas_and_duckdb_read_the_jobs_own_ledger(tmp_path, seed):
    ledger, _ = perform(tmp_path / "out", f"churn(3000, {seed})", "take((1 << 52) + 1)")
    path, said = export(tmp_path / "out", "csv")
    assert "partial" not in said
    *rows, refusal = read_with("pandas", path)
    assert [[row["event"], int(row["address"], 16), row["bytes"]] for row in rows] == ledger
    assert (refusal["event"], refusal["requested_bytes"]) == ("refuse", (1 << 52) + 1)
    query = "select event, address::bigint, bytes from events where event != 'refuse'"
    assert read_with("duckdb", path, query) == ledger


def test_a_late_request_for_a_negative_size_does_not_stop_duckdb(tmp_path):
    perform(tmp_path / "out", "len(churn(25_000, 1))", "take(-8)")
    path, _ = export(tmp_path / "out", "csv")
    assert read_with("duckdb", path, "select min(requested_bytes) from events") == [[-8]]


def test_duckdb_gives_each_pools_figures(ranks):
    query = """select rank, pool, count(*) filter (event = 'allocate'), max(in_use_bytes),
               sum(case event when 'allocate' then bytes when 'free' then -bytes end)
               from events group by all order by all"""
    assert read_with("duckdb", export(ranks, "csv")[0], query) == [
        [
            process["rank"],
            name,
            pool["allocations"],
            pool["peak_in_use_bytes"],
            pool["in_use_bytes"],
        ]
        for process in report(ranks)["processes"]
        for name, pool in sorted(pools(process).items())
    ]


def test_text_stays_text_even_after_the_rows_that_duckdb_samples(tmp_path):
    calls = [f"take_in({text!r}, 256)" for text in [*TEXTS, "new\nline\x1b[2J"]]
    perform(tmp_path / "out", "len(churn(25_000, 1))", *calls)
    path, _ = export(tmp_path / "out", "csv")
    lines = read_with("duckdb", path, "select line from events offset 25000")
    guarded = [f"'{text}" if text[0] in "=@-" else text for text in TEXTS]
    assert [line for (line,) in lines][:-1] == [f"{text} (job.py:1)" for text in guarded]
    assert path.read_text().count("\n") == 1 + 25_000 + len(calls)


@pytest.mark.parametrize("op", TEXTS[:2])
def test_an_op_stays_text_in_every_format(tmp_path, op):
    (log := tmp_path / "job.log").write_text(LOG.format(op=op))
    path, _ = export(log, "csv")
    assert read_with("pandas", path)[0]["op"] == op.replace("=cmd", "'=cmd")
    assert not any(cell.startswith("=") for row in csv.reader(path.open()) for cell in row)
    (failure,) = perfetto_tracks(export(log, "perfetto")[0])["the process"]["failures"]
    assert failure["op"] == op


def test_a_log_gives_what_it_holds_and_says_so(tmp_path):
    (log := tmp_path / "job.log").write_text(LOG.format(op="Conv2D"))
    path, said = export(log, "csv")
    assert "A log has only its refusals" in said and "wrapped" not in said
    assert [(row["event"], row["address"], row["bytes"]) for row in read_with("pandas", path)] == [
        ("refuse", None, None),
        ("live", "0x7f0000000000", 3 * MIB),
    ]
    assert pprof_total(export(log, "pprof")[0]) == 3 * MIB


def test_pprof_shows_the_reports_totals_by_rank_device_and_pool(ranks):
    answer = report(ranks)
    path, _ = export(ranks, "pprof")
    assert pprof_total(path) == answer["failure"]["in_use_bytes"]
    assert pprof_total(path, rank=answer["failure"]["rank"]) == answer["failure"]["in_use_bytes"]
    own = pools(answer["processes"][2])
    assert pprof_total(path, "peak_space", device=2) == own["cuda:2"]["peak_in_use_bytes"]
    assert pprof_total(path, "inuse_space", pool="cuda:2") == own["cuda:2"]["in_use_bytes"]
    assert pprof_total(path, "alloc_objects", rank=2) == sum(p["allocations"] for p in own.values())
    assert answer["holders"][0]["name"] in pprof(path, "-top", "-nodecount=2")


def test_one_rank_has_its_own_failure(ranks):
    first = report(ranks)["failure"]["rank"]
    path, _ = export(ranks, "pprof", "--rank", 4 - first)
    assert pprof_total(path, "failure_space", rank=4 - first) > GIB
    assert pprof_total(path, "peak_space", rank=first) == 0
    result = oomtape("export", ranks, "--format=csv", "-o-", "--rank", 9)
    assert (result.returncode, result.stdout) == (1, "") and "rank 9" in result.stderr


def test_perfetto_has_each_pools_counter_and_each_failure(ranks):
    answer = report(ranks)
    found = perfetto_tracks(export(ranks, "perfetto")[0])
    for process in answer["processes"]:
        tracks = found[f"rank {process['rank']} on {process['host']}"]
        for name, pool in pools(process).items():
            values = [event["value"] for event in tracks[f"{name} in use"]]
            assert (max(values), values[-1]) == (pool["peak_in_use_bytes"], pool["in_use_bytes"])
        *refusals, death = tracks["failures"]
        assert death["name"] == signal.Signals(process["signal"]).name
        assert [(it["type"], it["requested_bytes"], it["time"] / 1e9) for it in refusals] == [
            ("TYPE_INSTANT", it["requested_bytes"], pytest.approx(it["time"], abs=1e-5))
            for it in process["failures"]
        ]


def test_a_wrapped_ring_says_so_and_keeps_its_totals(wrapped):
    tapes, ledger = wrapped
    answer = report(tapes)
    (pool,) = answer["processes"][0]["pools"]
    paths = {}
    for form in FORMATS:
        paths[form], said = export(tapes, form)
        assert f"of {pool['allocations']:,} allocations" in said and "partial" in said

    live, known = {}, {tuple(entry[1:]) for entry in ledger}
    for row in read_with("pandas", paths["csv"]):
        if row["event"] == "gap":
            live.clear()
        elif row["event"] == "free":
            assert live.pop(row["id"]) == row["bytes"] and sum(live.values()) == row["in_use_bytes"]
        elif row["event"] != "refuse":
            live[row["id"]] = row["bytes"]
            assert (int(row["address"], 16), row["bytes"]) in known or row["bytes"] == 4 * GIB
    assert sum(live.values()) == pool["in_use_bytes"]

    assert pprof_total(paths["pprof"]) == answer["failure"]["in_use_bytes"]
    assert pprof_total(paths["pprof"], "peak_space") == pool["peak_in_use_bytes"]
    assert pprof_total(paths["pprof"], "alloc_objects") < pool["allocations"]
    assert "partial" in pprof(paths["pprof"], "-comments")

    tracks = perfetto_tracks(paths["perfetto"])[
        f"pid {answer['failure']['pid']} on {os.uname()[1]}"
    ]
    assert max(event["value"] for event in tracks["cuda:0 in use"]) == pool["peak_in_use_bytes"]
    times = [event["time"] for event in tracks["cuda:0 in use"]]
    assert times == sorted(times) and tracks["cuda:0 wrapped"]


def test_thinning_a_large_job_hides_no_peak_and_merges_no_processes(tmp_path):
    perform(tmp_path / "busy", "len(churn(20_000, 3))")
    perform(tmp_path / "idle", "take(1)")
    busy, idle = (next((tmp_path / name).glob("*.tape")).read_bytes() for name in ("busy", "idle"))
    (job := tmp_path / "job").mkdir()
    for rank in range(300):
        tape = clone(idle if rank else busy, run_id="r", rank=rank, host=f"pod{rank}", pid=1)
        (job / f"{rank}.tape").write_bytes(tape)
    found = perfetto_tracks(export(job, "perfetto")[0])
    values = [event["value"] for event in found["rank 0 on pod0"]["cuda:0 in use"]]
    (pool,) = report(tmp_path / "busy")["processes"][0]["pools"]
    assert len(found) == 300 and len(values) < 10_000
    assert (max(values), values[-1]) == (pool["peak_in_use_bytes"], pool["in_use_bytes"])


@pytest.mark.parametrize("form", FORMATS)
def test_a_pack_and_a_core_give_what_their_tape_does(tmp_path, form):
    tapes = tmp_path / "out"
    core = kernel_core(tmp_path, SIMGPU, BUILD / "examples/null_output", env=recording(tapes))
    oomtape("pack", tapes, "-o", tmp_path / "job.pack", check=True)
    expected = export(tapes, form)[0].read_bytes()
    assert export(core, form)[0].read_bytes() == expected
    assert export(tmp_path / "job.pack", form, core, tapes)[0].read_bytes() == expected


def test_a_running_job_is_exported_as_it_is_now(tmp_path):
    with Job(tmp_path / "out") as job:
        job.do("take(5 * MIB)")
        oomtape("pack", tmp_path / "out", "-o", tmp_path / "earlier", check=True)
        job.do("take(6 * MIB)")
        path, _ = export(tmp_path / "earlier", "pprof", tmp_path / "out")
    assert pprof_total(path) == 11 * MIB


def test_no_evidence_is_replaced_and_nothing_is_left_behind(tmp_path):
    tapes = data_parallel(tmp_path / "out", 1)
    (log := tmp_path / "job.log").write_text(LOG.format(op="Conv2D"))
    (tmp_path / "link").symlink_to(log)
    oomtape("pack", tapes, "-o", tmp_path / "job.pack", check=True)
    before = {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}
    for source, output, cause in [
        (log, log, "one of the inputs"),
        (log, tmp_path / "link", "one of the inputs"),
        ("-", log, "one of the inputs"),
        (log, next(tapes.glob("*.tape")), "a tape"),
        (log, next(tapes.glob("*.run")), "record of a run"),
        (log, tmp_path / "job.pack", "a pack"),
        (log, tapes, "Is a directory"),
        (log, tmp_path / "no" / "folder", "No such file"),
        (log, "/dev/full", "No space left"),
        (tmp_path / "missing", tmp_path / "new", "No such file"),
    ]:
        result = oomtape("export", source, "--format=csv", "-o", output, stdin=log.open())
        assert result.returncode == 1 and cause in result.stderr
    assert {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()} == before


def test_an_export_is_private_and_replaces_an_earlier_one_only_when_whole(wrapped, tmp_path):
    command = "export", wrapped[0], "--format=csv", "-o", tmp_path / "events"
    oomtape(*command, check=True)
    whole = (tmp_path / "events").read_text()
    assert (tmp_path / "events").stat().st_mode & 0o777 == 0o600
    assert oomtape(*command[:-1], "-").stdout == whole
    cut = oomtape(
        *command, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (999, 999))
    )
    with Live(OOMTAPE, "export", "-", *command[2:]) as interrupted:
        eventually(lambda: len(list(tmp_path.iterdir())) == 2)
        interrupted.send_signal(signal.SIGTERM)
        assert interrupted.wait() == -signal.SIGTERM
    assert cut.returncode != 0 and [path.read_text() for path in tmp_path.iterdir()] == [whole]
