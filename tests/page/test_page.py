"""`--html`, driven in a real browser."""

import random
import re
import sys
from pathlib import Path

import pytest
from logs.simulated import bfc_failure
from playwright.sync_api import expect
from support.product import GIB, MIB, SIMGPU, oomtape, pools, report
from support.ranks import data_parallel
from support.tensorflow_jobs import NEWEST, TensorFlow

HOSTILE = "</script><img src=x onerror=alert(1)><!--", "=cmd()"


def named_job(tapes, *, seed=1, steps=20, sites=0, name="weights", fail=False, **variables):
    job = sys.executable, Path(__file__).with_name("named_job.py"), seed, steps, sites, name
    oomtape("run", "-o", tapes, SIMGPU, *job, *(["fail"] if fail else []), env=variables)
    return tapes


@pytest.fixture(scope="module")
def failed(tmp_path_factory):
    return named_job(tmp_path_factory.mktemp("failed"), fail=True)


@pytest.fixture(scope="module")
def four(tmp_path_factory):
    return data_parallel(tmp_path_factory.mktemp("four"), 4)


def view(page):
    return [float(it) for it in page.locator("[data-view]").get_attribute("data-view").split()]


def column(page, section, number=1):
    return page.locator(f"#{section} tbody td:nth-child({number})").all_inner_texts()


def check_figures(data):
    """What is drawn adds up."""
    timeline = data["timeline"]
    times = [level[0] for level in timeline["levels"]]
    assert times == sorted(times)
    for time, in_use, _reserved, *bands in timeline["levels"]:
        in_gap = any(start <= time <= end for start, end in timeline["gaps"])
        assert sum(bands) <= in_use if in_gap else sum(bands) == in_use
    cells = data["map"]["cells"]
    live = sum(it["size"] if it["kind"] == "live" else it.get("in_use", 0) for it in cells)
    assert live == data["flame"]["bytes"] == sum(holder["bytes"] for holder in data["holders"])


def test_the_verdict_comes_first_and_the_text_is_still_printed(show, failed, tmp_path):
    page = show("report", failed)
    text = oomtape("report", failed).stdout
    assert page.locator("h1").inner_text() == text.splitlines()[0]
    assert page.locator("h1").bounding_box()["y"] < 100
    assert page.locator(".summary").inner_text() == report(failed)["summary"]
    assert oomtape("report", failed, "--html", tmp_path / "again.html").stdout == text
    expect(page.locator("#timeline .mark.failure")).to_have_count(1)
    expect(page.locator("#timeline .limit").first).to_be_attached()
    expect(page.locator("#timeline .step-name").first).to_be_attached()


def test_the_timeline_zooms_by_dragging_and_by_keys(show, failed):
    page = show("report", failed)
    whole = view(page)
    chart = page.locator("[data-view]")
    chart.scroll_into_view_if_needed()
    box = chart.bounding_box()
    page.mouse.move(box["x"] + 300, box["y"] + 100)
    page.mouse.down()
    page.mouse.move(box["x"] + 400, box["y"] + 100, steps=3)
    page.mouse.up()
    dragged = view(page)
    assert whole[0] < dragged[0] < dragged[1] < whole[1]
    chart.press("+")
    assert view(page)[1] - view(page)[0] == pytest.approx((dragged[1] - dragged[0]) / 2)
    chart.press("0")
    assert view(page) == whole
    page.get_by_role("button", name="Last steps").click()
    assert 0 < view(page)[0] < page.data["timeline"]["instant"] <= view(page)[1]


def test_holders_are_searched_and_sorted(show, tmp_path):
    page = show("report", named_job(tmp_path / "tapes"))
    names = column(page, "holders")
    assert names == [holder["name"] for holder in report(tmp_path / "tapes")["holders"]]
    page.locator("#holders").get_by_role("button", name="Holder").press("Enter")
    assert column(page, "holders") == sorted(names)
    page.get_by_role("searchbox").fill("LAYER3")
    assert [name.split()[0] for name in column(page, "holders")] == ["layer3"]


def test_the_flame_graph_opens_a_call(show, failed):
    page = show("report", failed)
    page.locator("#flame .frame", has_text="weights").click()
    expect(page.locator("#flame .readout")).to_contain_text("512 MiB (100%) in 1 chunk: weights")
    page.locator("#flame .drawing > svg").press("ArrowUp")
    expect(page.locator("#flame .readout")).to_contain_text("<module>")


@pytest.mark.parametrize("environment", NEWEST)
def test_a_chunk_of_real_tensorflow_shows_its_op_shape_age_and_stack(show, environment, tmp_path):
    recording = TensorFlow(environment).record(
        tmp_path / "tapes", "graph.py", "gpu", gpu=True, env={"SIMGPU_MEMORY": "2G"}
    )
    page = show("report", recording.tapes)
    check_figures(page.data)
    failure = recording.report["failure"]
    cells = page.data["map"]["cells"]
    assert max(it["size"] for it in cells if it["kind"] == "free") == failure["largest_free_bytes"]
    request, hole = (it.bounding_box()["width"] for it in page.locator("#map .bars rect").all()[:2])
    assert hole / request == pytest.approx(
        failure["largest_free_bytes"] / failure["requested_bytes"], abs=0.01
    )

    index = next(i for i, it in enumerate(cells) if it["kind"] == "live" and it["size"] > 2 * MIB)
    middle = sum(it["size"] for it in cells[:index]) + cells[index]["size"] / 2
    row, along = divmod(10 * middle / sum(it["size"] for it in cells), 1)
    chart = page.locator("#map .drawing > svg")
    box = chart.bounding_box()
    chart.click(position={"x": along * box["width"], "y": (row + 0.5) * box["height"] / 10})
    details = page.locator("#map .readout")
    expect(details).to_contain_text(cells[index]["address"])
    expect(details).to_contain_text(
        re.compile(r"Oplayer\d+/outputShape\[\d+\] floatAge.*graph.py:")
    )
    chart.press("ArrowRight")
    expect(details).to_contain_text(cells[index + 1]["address"])
    assert "the request" in "".join(column(page, "bins"))


@pytest.mark.parametrize(("seed", "size"), [(1, "64M"), (2, "64M"), (3, "1M")])
def test_a_peak_of_one_event_is_drawn_at_its_height(show, tmp_path, seed, size):
    tapes = named_job(tmp_path / "tapes", seed=seed, steps=15_000, OOMTAPE_SIZE=size)
    page = show("report", tapes)
    check_figures(page.data)
    timeline = page.data["timeline"]
    assert bool(timeline["gaps"]) == (size == "1M")
    assert len(timeline["levels"]) < 20_000
    peak = pools(report(tapes)["processes"][0])["cuda:0"]["peak_in_use_bytes"]
    assert max(level[1] for level in timeline["levels"]) == peak > 3 * GIB
    assert {"spike", "weights"} <= {name.split()[0] for name in timeline["bands"]}
    ticks = page.locator("#timeline .grid").first.locator(".tick")
    zero, two = (
        ticks.filter(has_text=it).locator("line").bounding_box()["y"] for it in ("0 B", "2 GiB")
    )
    drawn = page.locator("#timeline .total").bounding_box()["height"]
    assert drawn / (zero - two) == pytest.approx(peak / (2 * GIB), rel=0.02)


def test_a_job_of_many_long_stacks_still_makes_a_small_page(show, tmp_path):
    page = show("report", named_job(tmp_path / "tapes", sites=6000))
    check_figures(page.data)
    assert any(cell["kind"] == "crumbs" for cell in page.data["map"]["cells"])
    assert page.data["holders"][-1]["name"].endswith("smaller holders")


@pytest.mark.parametrize("name", HOSTILE)
def test_a_name_that_is_markup_stays_text(show, tmp_path, name, failed):
    tapes = named_job(tmp_path / "tapes", name=name, fail=True)
    page = show("report", tapes)
    for place in "#holders tbody", "#timeline .legend", "#map .readout", "#flame .drawing":
        expect(page.locator(place)).to_contain_text(name)
    expect(page.locator("img")).to_have_count(0)
    expect(show("compare", failed, tapes).locator("#differences")).to_contain_text(name)


@pytest.mark.parametrize("op", HOSTILE)
def test_an_op_in_a_log_that_is_markup_stays_text(show, tmp_path, op):
    log = tmp_path / "job.log"
    log.write_text(
        "W tensorflow/core/common_runtime/bfc_allocator.cc:479] Allocator (GPU_0_bfc) ran out of "
        f"memory trying to allocate 1.00GiB (rounded to 1073741824)requested by op {op}\n"
    )
    page = show("report", log)
    expect(page.locator("header")).to_contain_text(op)
    expect(page.locator("img")).to_have_count(0)


@pytest.mark.parametrize("seed", range(3))
def test_a_log_gives_the_map_and_bins_of_its_dump(show, tmp_path, seed):
    log = tmp_path / "job.log"
    log.write_text(bfc_failure(random.Random(seed)).text)
    page = show("report", log)
    failure = report(log)["failure"]
    cells = page.data["map"]["cells"]
    assert sum(it["size"] for it in cells if it["kind"] == "live") == failure["in_use_bytes"]
    page.get_by_role("button", name="Largest hole").click()
    expect(page.locator("#map .readout")).to_contain_text(
        f"{failure['largest_free_bytes']:,} bytes"
    )
    assert sum(map(int, column(page, "bins", 2))) == len(cells)
    expect(page.locator("#timeline")).to_have_count(0)


def test_ranks_are_small_multiples_and_the_crash_is_marked(show, four):
    page = show("report", four)
    expect(page.locator("#ranks .card .line")).to_have_count(4)
    first = report(four)["job"]["first_to_fail"]
    expect(page.locator("#ranks h3", has_text="failed first")).to_contain_text(f"Rank {first}")
    expect(page.locator("#timeline .mark.crash")).to_contain_text("SIGSEGV")
    assert page.locator("#timeline text.panel").all_text_contents() == ["", "Pinned", "Host"]


def test_two_runs_are_overlaid(show, four, tmp_path):
    page = show("compare", data_parallel(tmp_path / "one", 1), four)
    a, b = (page.locator(f"#timeline .drawing .run-{it}").first.bounding_box() for it in "ab")
    assert b["y"] < a["y"] and b["width"] < a["width"]
    assert any("create_fusion_buffer" in name for name in column(page, "differences"))


def test_it_follows_the_system_theme_until_told_otherwise(show, failed):
    page = show("report", failed)
    body = page.locator("body")
    expect(body).to_have_css("background-color", "rgb(255, 255, 255)")
    page.emulate_media(color_scheme="dark")
    expect(body).not_to_have_css("background-color", "rgb(255, 255, 255)")
    page.get_by_role("button", name="Light or dark").click()
    expect(body).to_have_css("background-color", "rgb(255, 255, 255)")


def test_a_pack_gives_the_same_page(show, failed, tmp_path):
    assert oomtape("pack", failed, "-o", tmp_path / "job.pack").returncode == 0
    assert show("report", tmp_path / "job.pack").data == show("report", failed).data


def test_the_page_never_replaces_an_input(failed):
    (tape,) = failed.glob("*.tape")
    before = tape.read_bytes()
    result = oomtape("report", failed, "--html", tape)
    assert (result.returncode, tape.read_bytes()) == (1, before)
    assert str(tape) in result.stderr
