"""Exports a run, and has the programs that it is for read it."""

import json
import re
import shutil
from collections import defaultdict

import pytest
from support.environments import python_of
from support.product import ROOT, execute, oomtape


def export(source, form, *options):
    """The file, which is beside the source, and what the command said."""
    path = source.with_name(f"{source.name}.{form}")
    result = oomtape("export", source, "--format", form, "-o", path, *options)
    assert result.returncode == 0, result.stderr
    return path, result.stderr


def read_with(reader, path, *arguments):
    result = execute(
        python_of("exports"), ROOT / "tests/export/readers.py", reader, path, *arguments
    )
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def pprof(path, *options):
    go = shutil.which("go") or pytest.skip("Go is not installed")
    result = execute(go, "tool", "pprof", "-nodefraction=0", *options, path)
    assert result.returncode == 0 and "rror" not in result.stderr, result.stderr
    return result.stdout


def pprof_total(path, measure=None, **labels):
    """Of the samples with these labels, in bytes or as a count."""
    options = [f"-sample_index={measure}"] if measure else []
    options += [f"-tagfocus={name}=^{value}$" for name, value in labels.items()]
    assert len(labels) <= 1
    unit = [] if (measure or "").endswith("objects") else ["-unit=B"]
    return int(re.search(r"accounting for (\d+)", pprof(path, "-top", *unit, *options))[1])


def perfetto_tracks(path):
    """{process: {track: [event]}}. An event has its `time`, and its arguments as fields."""
    tracks, processes, found = {}, {}, defaultdict(lambda: defaultdict(list))
    for packet in read_with("perfetto", path):
        assert packet["trusted_packet_sequence_id"]
        if track := packet.get("track_descriptor"):
            assert tracks.setdefault(track["uuid"], track) is track
            if process := track.get("process"):
                assert processes.setdefault(process["pid"], process) is process
            continue
        event = packet["track_event"]
        track = tracks[event["track_uuid"]]
        assert ("counter" in track) == (event["type"] == "TYPE_COUNTER")
        for argument in event.pop("debug_annotations", []):
            event[argument["name"]] = argument.get("string_value") or int(argument["uint_value"])
        event.update(time=int(packet["timestamp"]), value=int(event.get("counter_value", 0)))
        parent = tracks[track["parent_uuid"]]["process"] if "parent_uuid" in track else {}
        found[parent.get("process_name")][track["name"]].append(event)
    return found
