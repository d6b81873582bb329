import hashlib
import json

import numpy as np
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ampdiff.core.blocks import Block, Gap, Marker, uneven
from ampdiff.core.errors import InputError
from ampdiff.core.meter import MeterInfo
from ampdiff.store import writer as writer_module
from ampdiff.store.sessions import Manifest, Rail, Store
from ampdiff.store.stream import Stream
from ampdiff.store.writer import StreamWriter

INFO = MeterInfo(model="test", quantities=("current_a",), rate_hz=1000)
RATE = 1000


def signal(count):
    current = (np.random.default_rng(1).integers(10, 20, count) * 0.25e-6).astype(np.float32)
    current[np.arange(count) % 1000 < 30] = 0.008
    current[count // 3] = 0.5
    return current


def write(folder, current, *, block=200, close=True, **options):
    writer = StreamWriter(folder, INFO, **options)
    for first in range(0, len(current), block):
        part = current[first : first + block]
        writer.append(Block(start_s=first / RATE, interval_s=1 / RATE, current_a=part, assumed_voltage_v=3.0))
        if first % (block * 20) == 0:
            writer.commit()
    writer.close() if close else writer.commit()
    return writer


@pytest.fixture(scope="module")
def long_stream(tmp_path_factory):
    current = signal(130_000)
    current[40_000:41_234] = np.nan
    folder = tmp_path_factory.mktemp("stream") / "main"
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(writer_module, "_SEAL_SAMPLES", 30_000)
        write(folder, current)
    return Stream.open(folder), current


@given(st.integers(0, 129_000), st.integers(1, 130_000))
def test_any_window_matches_numpy(long_stream, first, count):
    stream, current = long_stream
    part = current[first : first + count].astype(float)
    window = stream.window(first / RATE, (first + count) / RATE)
    np.testing.assert_array_equal(np.concatenate([b.current_a for b in window.blocks()]), part)
    valid = part[np.isfinite(part)]
    stats = window.stats("current_a")
    assert stats.samples == len(valid)
    assert window.coverage == pytest.approx(len(valid) / len(part))
    if len(valid):
        assert (stats.mean, stats.min, stats.max) == pytest.approx((valid.mean(), valid.min(), valid.max()))
        assert stats.std == pytest.approx(valid.std(), abs=1e-12)
        assert np.percentile(valid, 45, method="lower") <= stats.percentile(50) * 1.001
        assert stats.percentile(50) <= np.percentile(valid, 55, method="higher") * 1.001
        assert window.stats("power_w").integral == pytest.approx(3 * valid.sum() / RATE)


@pytest.mark.parametrize("points", [2, 30, 300, 5000, 200_000])
def test_an_envelope_keeps_spikes_and_charge_at_every_zoom(long_stream, points):
    stream, _ = long_stream
    window = stream.window(1.23, 127.77)
    for quantity, peak in (("current_a", 0.5), ("power_w", 1.5)):
        bins = window.envelope(quantity, points)
        assert len(bins) <= points
        assert bins["max"].max() == peak
        assert (bins["mean"] * bins["covered_s"]).sum() == pytest.approx(
            window.stats(quantity).integral, rel=1e-5
        )


def test_the_envelope_of_a_short_window_holds_nothing_from_before_it(long_stream):
    bins = long_stream[0].window(1.034, 1.134).envelope("current_a", 3)
    assert bins["start_s"] == pytest.approx([1.034, 1.067, 1.101], abs=0.009)
    assert bins["covered_s"].sum() == pytest.approx(0.1)
    assert len(long_stream[0].window(1.026, 1.126).envelope("current_a", 3)) == 3


def test_nan_is_a_stated_gap(long_stream):
    (gap,) = long_stream[0].gaps()
    assert (gap.start_s, gap.end_s) == pytest.approx((40, 41.234))


def test_sealed_files_open_as_plain_parquet(long_stream):
    stream, current = long_stream
    files = sorted(stream.folder.glob("*.parquet"))
    table = pq.read_table(files)
    assert len(files) > 1
    np.testing.assert_array_equal(table["current_a"].to_numpy(), current)
    np.testing.assert_array_equal(table["time_ns"].to_numpy(), np.arange(len(current)) * 1_000_000)


def test_uneven_samples_are_weighted_by_time_and_held_rows_are_not_counted(tmp_path):
    writer = StreamWriter(tmp_path / "main", INFO)
    held = np.array([False, True, False])
    writer.append(
        uneven(np.array([0.0, 4, 9]), np.array([4.0, 5, 1]), current_a=np.array([1.0, 1, 11]), held=held)
    )
    writer.skip_to(20, "unplugged")
    writer.mark(Marker(3, "boot"))
    writer.close()
    stream = Stream.open(tmp_path / "main")
    assert (stream.stats("current_a").mean, stream.stats("current_a").samples) == (2, 2)
    assert stream.window(8, 10).stats("current_a").mean == 6
    assert (stream.coverage, stream.gaps(), stream.markers()) == (
        0.5,
        [Gap(10, 20, "unplugged")],
        [Marker(3, "boot")],
    )


def test_a_stream_can_be_queried_while_it_is_written(tmp_path):
    writer = write(tmp_path / "main", signal(10_000), close=False)
    stream = Stream.open(tmp_path / "main")
    assert (stream.state, stream.window(2, 9).stats("current_a").samples) == ("recording", 7000)
    writer.close()
    assert Stream.open(tmp_path / "main").state == "complete"


def test_summaries_alone_keep_the_figures(tmp_path):
    current = signal(20_000)
    write(tmp_path / "main", current, keep_samples=False)
    window = Stream.open(tmp_path / "main").window(1.05, 9.9)
    assert not window.has_samples and not list(window.blocks())
    assert (window.start_s, window.end_s) == pytest.approx((1, 10))
    assert window.stats("current_a").mean == pytest.approx(current[1000:10_000].mean())
    assert np.concatenate(list(window.outline("current_a")))["max"].max() == 0.5


def test_a_scratch_view_stays_bounded(tmp_path):
    writer = write(tmp_path / "view", signal(60_000), close=False, durable=False)
    writer.forget(before_s=30, samples_before_s=50)
    writer.commit()
    view = Stream(tmp_path / "view")
    assert (view.start_s, view.has_samples, view.window(52).has_samples) == (30, False, True)
    assert view.window(30).stats("current_a").samples == pytest.approx(30_000, abs=200)
    writer.close()


def test_damage_is_reported_and_reading_changes_nothing(tmp_path):
    write(tmp_path / "main", signal(20_000))
    (file,) = (tmp_path / "main").glob("*.parquet")
    damaged = bytearray(file.read_bytes())
    damaged[len(damaged) // 2] ^= 0xFF
    file.write_bytes(damaged)

    def digest():
        return [hashlib.sha256(path.read_bytes()).digest() for path in sorted((tmp_path / "main").iterdir())]

    before = digest()
    with pytest.raises(InputError, match="cannot be read"):
        list(Stream.open(tmp_path / "main").blocks())
    assert digest() == before


def test_a_failed_draft_leaves_nothing(tmp_path):
    store = Store(tmp_path)
    with pytest.raises(KeyboardInterrupt), store.draft("one") as folder:
        Manifest(rails=[Rail(name="main")]).save(folder)
        assert store.sessions() == []
        raise KeyboardInterrupt
    assert list(tmp_path.iterdir()) == []


def test_a_newer_format_is_refused_and_hides_no_other_session(tmp_path):
    store = Store(tmp_path)
    old, new = (store.create(Manifest(rails=[])) for _ in range(2))
    (new.folder / "session.json").write_text(json.dumps({"format": 99}))
    assert [session.id for session in store.sessions()] == [old.id]
    with pytest.raises(InputError, match="newer ampdiff"):
        store.get(new.id)
