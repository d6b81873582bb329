import math

import pytest

from ampdiff.core.errors import InputError
from ampdiff.core.rails import rail_shares, top_rails
from ampdiff.core.result import plain
from ampdiff.core.units import format_percent, format_si, parse_duration, parse_quantity


@pytest.mark.parametrize(
    ("value", "noise", "text"),
    [
        (0.24561, None, "245.6 mA"),
        (0.24561, 0.002, "246 mA"),
        (3e-6, 1e-3, "3.0 µA"),
        (9.96e-7, 6e-7, "1.00 µA"),
        (0.99996, None, "1.000 A"),
        (-1.25e-7, None, "-125.0 nA"),
        (0.0, None, "0 A"),
        (-2.7e-20, None, "0 A"),
        (math.nan, None, "unknown"),
    ],
)
def test_figures_show_only_supported_digits(value, noise, text):
    assert format_si(value, "A", noise=noise) == text


def test_a_figure_is_rounded_only_once():
    assert format_si(0.082646, "A", noise=2e-4) == format_si(0.082646, "A", digits=3) == "82.6 mA"


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        ("500ms", 0.5),
        ("30", 30),
        (" 8H", 28800),
        ("1h 30m", 5400),
        ("5 Seconds", 5),
        ("2 mins", 120),
        ("10分钟", 600),
    ],
)
def test_durations(text, seconds):
    assert parse_duration(text) == seconds


@pytest.mark.parametrize("text", ["", "-1s", "nan", "inf", "soon", "1e999s", "5 parsecs", "9" * 400])
def test_what_is_no_duration_is_refused(text):
    with pytest.raises(InputError, match="30s"):
        parse_duration(text)


def test_quantities_need_the_right_unit():
    assert [parse_quantity(text, "A") for text in ("50 uA", "50µA", "0.05 mA")] == pytest.approx([5e-5] * 3)
    for text in ("50", "50 uW"):
        with pytest.raises(InputError):
            parse_quantity(text, "A")


def test_data_has_six_digits_exact_counts_and_no_nan():
    data = {"mean_a": 1 / 3, "samples": 12345678901, "duration_s": 86400.125, "all": (math.nan, math.inf)}
    assert plain(data) == {
        "mean_a": 0.333333,
        "samples": 12345678901,
        "duration_s": 86400.125,
        "all": [None, None],
    }


def test_a_fed_rail_is_not_counted_twice_even_when_its_feeder_is_missing():
    fed_by = {"main": None, "radio": "main", "pa": "radio", "motor": None}
    assert top_rails(["main", "pa", "motor"], fed_by) == ["main", "motor"]
    assert rail_shares({"main": 6, "pa": 2, "motor": 4}, fed_by) == {"main": 0.4, "pa": 0.2, "motor": 0.4}


@pytest.mark.parametrize(
    ("share", "text"),
    [(0.026, "2.6%"), (4e-4, "0.04%"), (3e-5, "0.003%"), (4e-6, "0.0004%"), (1e-12, "0.0%")],
)
def test_a_tiny_share_keeps_a_digit(share, text):
    assert format_percent(share) == text
