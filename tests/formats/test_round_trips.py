"""What is exported imports to the same figures."""

import csv
import json
import zipfile

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from support.captures import load

from ampdiff.core.blocks import Block, Marker, uneven
from ampdiff.core.meter import QUANTITIES, MeterInfo
from ampdiff.core.trace import MemoryTrace
from ampdiff.formats import table_writers
from ampdiff.formats.export_rows import ExportRows
from ampdiff.formats.ppk2_writer import write_ppk2

START = 1_718_000_000.25
WRITERS = {
    "csv": table_writers.write_csv,
    "parquet": table_writers.write_parquet,
    "jsonl": table_writers.write_json_lines,
}


@st.composite
def made_up(draw, even=None):
    """Blocks with gaps between them and inside them, seen through a window."""
    rng = np.random.default_rng(draw(st.integers(0, 99)))
    interval_s = draw(st.sampled_from([1e-6, 1e-5, 1 / 3000] + [0.5, None] * (even is None)))
    kinds = [("current_a",), ("current_a", "voltage_v"), QUANTITIES] + [("power_w",)] * (even is None)
    quantities, lines, mains = (
        draw(st.sampled_from(kinds)),
        draw(st.sampled_from([0, 8])),
        draw(st.booleans()),
    )
    volts = draw(st.sampled_from([[None], [3.3], [3.3, 1.8]])) if quantities == ("current_a",) else [None]
    blocks, now_s = [], 0.0
    for at in range(draw(st.integers(1, 4))):
        size = draw(st.integers(2, 60))
        columns = {name: rng.lognormal(-6, 3, size).astype(np.float32) for name in quantities}
        invalid = rng.random(size) < draw(st.sampled_from([0, 0.1, 0.7]))
        for values in columns.values():
            values[1:][invalid[1:]] = np.nan
        columns |= {"digital": rng.integers(0, 256, size, np.uint8)} if lines else {}
        columns["assumed_voltage_v"] = volts[at % len(volts)]
        now_s += draw(st.sampled_from([0, 0, 1, 500])) * (interval_s or 1)
        if interval_s:
            blocks.append(Block(start_s=now_s, interval_s=interval_s, **columns))
        else:
            lengths = rng.lognormal(0, 2, size)
            blocks.append(uneven(now_s + np.cumsum(lengths) - lengths, lengths, **columns))
        now_s = blocks[-1].end_s
    labels = st.text(st.characters(exclude_categories=["Cs"]), min_size=1, max_size=12)
    moments = sorted(draw(st.lists(st.floats(0, 0.99), max_size=3)))
    markers = [Marker(share * now_s, draw(labels), "window", now_s, 7) for share in moments]
    info = MeterInfo(
        model="m", quantities=quantities, mains=mains, digital_lines=lines, simulated=draw(st.booleans())
    )
    trace = MemoryTrace(info, blocks, markers)
    trace.start_s, trace.end_s = 0.0, now_s + draw(st.sampled_from([0, 3])) * (interval_s or 1)
    return trace


def exported(folder, trace, kind, most_rows=None):
    rows = ExportRows(trace, START, most_rows)
    with (path := folder / f"trace.{kind}").open("wb") as file:
        WRITERS[kind](file, rows.schema, rows.batches())
    return path


def assert_same(back, trace, quantities, *figures):
    assert (back.duration_s, back.coverage) == approx((trace.duration_s, trace.coverage), rel=1e-4)
    for quantity in quantities:
        for figure in figures:
            expected = approx(getattr(trace.stats(quantity), figure), rel=1e-4, nan_ok=True)
            assert getattr(back.stats(quantity), figure) == expected, (quantity, figure)


@pytest.mark.parametrize("kind", WRITERS)
@given(trace=made_up())
def test_tables(tmp_path_factory, kind, trace):
    back = load(exported(tmp_path_factory.getbasetemp(), trace, kind))
    assert_same(back.trace, trace, ("current_a", "power_w"), "integral", "min", "max", "samples")
    info = back.capture.info
    assert (info.mains, info.simulated, back.capture.started_at) == (
        trace.info.mains,
        trace.info.simulated,
        START,
    )
    assert ("voltage_v" in info.quantities) == ("voltage_v" in trace.info.quantities)
    for found, marker in zip(back.capture.markers, trace.markers(), strict=True):
        assert (found.label, found.kind, found.operations) == (marker.label, "window", 7)
        assert (found.time_s, found.end_s) == approx((marker.time_s, marker.end_s), abs=1e-8)


@settings(max_examples=25)
@given(trace=made_up(), rows=st.integers(5, 40))
def test_averaged_down_it_keeps_charge_energy_and_coverage(tmp_path_factory, trace, rows):
    path = exported(tmp_path_factory.getbasetemp(), trace, "csv", rows)
    assert len(path.read_bytes().splitlines()) <= rows + 1
    assert_same(load(path).trace, trace, ("current_a", "power_w"), "integral")


def as_ppk2(folder, trace):
    with (path := folder / "trace.ppk2").open("wb") as file:
        write_ppk2(file, trace, START, lambda share: None)
    return path


@settings(max_examples=25)
@given(trace=made_up(even=True))
def test_ppk2(tmp_path_factory, trace):
    back = load(as_ppk2(tmp_path_factory.getbasetemp(), trace))
    assert_same(back.trace, trace, ["current_a"], "integral", "min", "max", "samples")
    assert (back.capture.started_at, back.capture.info.simulated) == (START, trace.info.simulated)
    if trace.info.digital_lines:
        lines = np.concatenate([block.digital[np.isfinite(block.current_a)] for block in trace.blocks()])
        assert back.column("digital")[np.isfinite(back.column())].tolist() == lines.tolist()


def test_uneven_samples_keep_their_charge_in_a_ppk2(tmp_path):
    rng = np.random.default_rng(3)
    lengths, amps = rng.uniform(0.001, 0.02, 3000), rng.exponential(0.01, 3000)
    starts = np.cumsum(lengths) - lengths + 5 * (np.arange(3000) >= 2000)
    blocks = [
        uneven(starts[at : at + 7], lengths[at : at + 7], current_a=amps[at : at + 7])
        for at in range(0, 3000, 7)
    ]
    trace = MemoryTrace(MeterInfo(model="m", quantities=("current_a",)), blocks)
    assert_same(load(as_ppk2(tmp_path, trace)).trace, trace, ["current_a"], "integral")


def test_a_ppk2_is_laid_out_as_the_app_writes_it(tmp_path):
    amps, lines = np.full(30_001, 2e-7), np.ones(30_001, np.uint8)
    amps[5] = 1e-3
    info = MeterInfo(model="m", quantities=("current_a",), digital_lines=8)
    path = as_ppk2(
        tmp_path, MemoryTrace(info, [Block(start_s=0, interval_s=1e-5, current_a=amps, digital=lines)])
    )
    with zipfile.ZipFile(path) as archive:
        metadata, minimap = (json.loads(archive.read(name)) for name in ("metadata.json", "minimap.raw"))
        assert archive.read("session.raw")[30:36] == np.float32(1000).tobytes() + b"\x55\x56"
    assert metadata == {
        "metadata": {"samplesPerSecond": 100000, "startSystemTime": 1718000000250},
        "formatVersion": 2,
        "writer": "ampdiff",
    }
    points = minimap.pop("data")
    assert minimap == {"lastElementFoldCount": 1, "maxNumberOfElements": 10000, "numberOfTimesToFold": 4}
    assert (points["length"], len(points["max"]), points["max"][7501]) == (7501, 10000, None)
    assert points["max"][1] == {"x": 55, "y": 1e6}


def test_labels_stay_text_in_a_spreadsheet(tmp_path):
    labels = ["=1+1", "+A1", "-A1", "@SUM(A1)", "\t=1", 'a;"=1', "a\n=1", "启动"]
    block = Block(start_s=0, interval_s=1, current_a=np.ones(8))
    trace = MemoryTrace(
        MeterInfo(model="m", quantities=("current_a",)), [block], [Marker(*m) for m in enumerate(labels)]
    )
    path = exported(tmp_path, trace, "csv")
    for separator in ",;":
        rows = csv.reader(path.read_text(encoding="utf-8").splitlines(), delimiter=separator)
        assert not [cell for row in rows for cell in row if cell.lstrip(' "').startswith(tuple("=+-@"))]
    assert [marker.label for marker in load(path).capture.markers] == labels
