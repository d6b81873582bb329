"""Stages inside a wake, and which of them changed."""

import numpy as np
import pytest
from pytest import approx
from support.answers import said
from support.captures import load
from support.waveforms import NODE, Waveform, beacon, paging, staged

from ampdiff.analysis.anatomy import dissect
from ampdiff.analysis.compare import compare
from ampdiff.analysis.explain import explain
from ampdiff.core.blocks import Marker
from ampdiff.findings.comparing import as_difference
from ampdiff.text.part_table import named_parts


def stages_of(trace):
    return dissect(explain(trace).every_activity[0][1].profiles).stages


def sizes(stages):
    return [(stage.duration_s, stage.level) for stage in stages]


def changed(stages, number, *, length=1.0, level=1.0):
    return [(s * length, a * level) if at == number else (s, a) for at, (s, a) in enumerate(stages)]


def compared(before, after, **options):
    return compare(
        [explain(staged(before, **options).trace())], [explain(staged(after, seed=1, **options).trace())]
    )


@pytest.mark.parametrize(("stretch", "rate_hz"), [(0.015, 200_000), (1, 10_000), (60, 200)])
def test_the_same_stages_are_found_at_any_time_scale(stretch, rate_hz):
    stages = [(length_s * stretch, level_a) for length_s, level_a in NODE]
    trace = staged(stages, wakes=6, period_s=max(stretch, 0.4), rate_hz=rate_hz).trace()
    found = stages_of(trace)
    assert np.array(sizes(found)) == approx(np.array(stages), rel=0.06)
    assert sum(stage.charge for stage in found) == approx(explain(trace).activities[0].charge, rel=0.005)
    assert [stage.label for stage in found] == [None] * 5


@pytest.mark.parametrize(
    "shape",
    [
        lambda t: 8e-3 + 0.15 * t,
        lambda t: 12e-3 + 5e-3 * np.sin(2 * np.pi * 70 * t),
        lambda t: 12e-3 + 6e-3 * np.sign(np.sin(2 * np.pi * 120 * t)),
        lambda t: 6e-3 + 30e-3 * np.exp(-t / 0.03),
        lambda t: 15e-3 + 12e-3 * np.exp(-t / 0.002) * np.sin(2 * np.pi * 600 * t),
    ],
    ids=["ramp", "ripple", "bursts", "decay", "ringing"],
)
def test_a_shape_is_one_stage(shape):
    wave = Waveform(6, 5e-6, rate_hz=10_000)
    for start_s in np.arange(0.5, 5, 1):
        wave.add(start_s, 0.03, 2e-3).add(start_s + 0.03, 0.1, shape(np.arange(1000) / 1e4))
        wave.add(start_s + 0.13, 0.04, 1e-3)
    assert [stage.duration_s for stage in stages_of(wave.trace())] == approx([0.03, 0.1, 0.04], rel=0.05)


def test_a_retry_is_left_out_of_the_typical_wake():
    trace = staged(odd={3: [*NODE, (0.006, 110e-3), (0.02, 12e-3)]}).trace()
    assert np.array(sizes(stages_of(trace))) == approx(np.array(NODE), rel=0.04)


def test_a_stage_is_labelled_by_the_log_and_by_a_named_line():
    wave = staged()
    digital = np.full(len(wave.current_a), 0b100, np.uint8)
    markers = [Marker(3.4, "only once", "log")]
    for number in range(10):
        digital[wave.span(number + 0.352, number + 0.358)] |= 0b10
        markers.append(Marker(number + 0.3119, f"reading sensor {number}", "log"))
    trace = wave.trace(markers=sorted(markers, key=lambda marker: marker.time_s), digital=digital)
    trace.line_names = {"D1": "tx"}
    assert [stage.label for stage in stages_of(trace)] == [None, "reading sensor #", "tx", None, None]


@pytest.mark.parametrize(
    ("after", "how", "place", "advice"),
    [
        (changed(NODE, 2, length=1.5), "longer", 2, "a longer packet"),
        (changed(NODE, 2, level=1.5), "higher", 2, "More transmit power"),
        (changed(NODE, 1, level=2.5), "higher", 1, "More transmit power"),
        ([*NODE[:2], (0.008, 50e-3), *NODE[2:]], "new", 2, "A new step"),
        ([*NODE[:3], (0.04, 12e-3), (0.005, 80e-3), (0.06, 12e-3), NODE[4]], "new", 4, "A new step"),
        ([*NODE[:2], *NODE[3:]], "gone", 2, None),
        (changed(NODE, 3, length=0.6), "shorter", 3, None),
    ],
)
def test_the_stage_that_changed_is_named_and_the_changes_add_up(after, how, place, advice):
    found = compared(NODE, after)
    (wake,) = found.wakes
    assert [(at, stage.how) for at, stage in enumerate(wake.stages) if stage.how] == [(place, how)]
    truth = sum(s * a for s, a in after) - sum(s * a for s, a in NODE)
    assert wake.changed[0].change == approx(truth, rel=0.05)
    assert sum(stage.change for stage in wake.stages) == approx(truth, rel=0.04)
    assert advice in said(found.advice) if advice else found.advice is None


def test_a_longer_stage_is_worded_with_its_level_and_place():
    text = said(compared(NODE, changed(NODE, 2, length=1.5)).reasons[1])
    assert text.startswith("The 110 mA stage, 52.") and "lasts 9.0" in text and "at the same level" in text


@pytest.mark.parametrize("wakes", [1, 10])
def test_unchanged_firmware_has_no_stage_blamed(wakes):
    assert [wake.changed for wake in compared(NODE, NODE, wakes=wakes).wakes] == [[]]


def test_a_wake_of_two_common_forms_blames_no_stage_for_which_came_more_often():
    longer = changed(NODE, 2, length=1.7)
    runs = [staged(wakes=21, odd=dict.fromkeys(odd, longer)) for odd in (range(1, 21, 2), range(0, 21, 2))]
    found = compare(*([explain(run.trace())] for run in runs))
    assert not [stage for wake in found.wakes for stage in wake.changed]


def test_one_wake_a_side_names_a_large_change_and_doubts_a_small_one():
    large = compared(NODE, changed(NODE, 2, length=2.4), wakes=1)
    small = compared(NODE, changed(NODE, 2, length=1.3), wakes=1)
    assert large.wakes[0].changed[0].verdict == "worse" and "chance" not in said(large.reasons[1])
    assert small.wakes[0].changed[0].verdict == "inconclusive" and "may be chance" in said(small.reasons[1])


def test_a_wake_of_two_samples_has_no_stages():
    assert explain(beacon(rate_hz=400).trace()).activities[0].profiles == []


def test_the_stages_of_real_wakes(traces):
    (packet,) = stages_of(load(traces / "ppk2-script-csv/lora-tx-run1.csv.gz").trace)
    assert (packet.duration_s, packet.level) == approx((0.223, 0.05), rel=0.01)
    cycle = [
        stage.level
        for stage in stages_of(load(traces / "lpm01a-csv/wake-cycle.csv").trace)
        if stage.share > 0.03
    ]
    assert cycle == approx([0.016, 0.0066, 0.016, 0.0066, 0.016, 0.0237], rel=0.04)
    event = stages_of(load(traces / "jls/ble-advertising-event.jls").trace)
    channels = [stage.duration_s for stage in event if 6e-3 < stage.level < 7.5e-3]
    assert channels == approx([0.29e-3] * 3, rel=0.05) and len(event) <= 12


@pytest.mark.parametrize("seed", range(8))
def test_a_wake_that_begins_on_a_bins_edge_keeps_its_lower_stages(seed):
    (wake,) = explain(staged(changed(NODE, 2, length=1.6), seed=seed).trace()).activities
    assert wake.duration_s == approx(0.1666, rel=0.01)


def test_like_bursts_at_uneven_times_are_no_ripple():
    waits_s = (0.02, 0.07, 0.012, 0.04)
    bursts = [stage for wait_s in waits_s for stage in ((0.01, 0.1), (wait_s, 0.01))]
    assert len(stages_of(staged(bursts).trace())) == 8


def test_a_label_goes_to_the_stage_that_its_line_announces_or_fills():
    wave = staged(((0.015, 20e-3), (0.2, 8e-3), (0.05, 0.1)))
    digital = np.zeros(len(wave.current_a), np.uint8)
    markers = []
    for number in range(10):
        digital[wave.span(number + 0.4, number + 0.45)] = 1
        markers += [Marker(number + 0.309, "boot", "log"), Marker(number + 0.511, "send", "log")]
    assert [stage.label for stage in stages_of(wave.trace(markers=markers, digital=digital))] == [
        "boot",
        None,
        "send",
    ]


@pytest.mark.parametrize("seed", range(3))
def test_stages_that_only_trade_charge_are_not_blamed(seed):
    before, after = (explain(paging(each).trace()) for each in (seed, seed + 1))
    (wake,) = compare([before], [after]).wakes
    assert wake.changed == []
    assert sum(each.change for each in wake.stages) == approx(wake.after.charge - wake.before.charge)


@pytest.mark.parametrize("seed", [558555015, 1711391461, 1723063915])
def test_a_train_of_pagings_is_one_stage_and_a_brief_plateau_is_no_edge(seed):
    stages = stages_of(paging(seed).trace())
    assert [stage.level for stage in stages[:5]] == approx([6e-3, 35e-3, 110e-3, 35e-3, 4.7e-3], rel=0.05)
    assert stages[4].duration_s == approx(10, rel=0.02)


def test_a_leak_is_not_blamed_on_a_low_stage_too():
    def node(floor_a):
        return (
            Waveform(20, floor_a, rate_hz=2000)
            .every(1, 0.005, 4e-3, first_s=0.5)
            .every(1, 0.3, 3e-5, first_s=0.5)
        )

    before, after = (explain(node(floor_a).trace()) for floor_a in (2e-6, 8e-6))
    found = compare([before], [after])
    assert found.cause == "sleep_floor"
    assert len(found.wakes[0].stages) > 1 and found.wakes[0].changed == []


def test_a_lone_wake_has_one_row_in_the_table_of_parts():
    found = compared(NODE, changed(NODE, 2, length=3), wakes=1)
    assert found.basis == "charge_per_wake_c"
    assert [name for name, _ in named_parts(as_difference(found))] == ["Charge per wake"]
