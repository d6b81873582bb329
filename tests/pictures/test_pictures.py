import base64
import io
import os
import re
import subprocess
import sys
import warnings
from contextlib import suppress
from xml.etree import ElementTree

import numpy as np
import pytest
from matplotlib.image import imread
from support.answers import said
from support.bench import AMPDIFF, finished
from support.stored import LEAKY_TAG, TAG, store, store_board

from ampdiff.analysis.shapes import merged_spans, scale, steps
from ampdiff.core.blocks import Block, Marker
from ampdiff.core.errors import InputError
from ampdiff.core.meter import MeterInfo
from ampdiff.core.trace import MemoryTrace
from ampdiff.drivers.sim import simulate
from ampdiff.project.settings.battery import BatterySettings
from ampdiff.render.pictures import plot
from ampdiff.render.report_contents import comparison_report, session_report
from ampdiff.render.text_chart import session_chart

ODD = "$x^$ 发送 <b>|@me"


def trace_of(samples, quantity="current_a", interval_s=1e-5):
    block = Block(start_s=0.0, interval_s=interval_s, **{quantity: np.asarray(samples, np.float32)})
    return MemoryTrace(MeterInfo(model="test", quantities=(quantity,), rate_hz=1 / interval_s), [block])


def svg_texts(result):
    return ["".join(node.itertext()) for node in ElementTree.fromstring(result.image).findall(".//{*}text")]


@pytest.fixture
def project(bench):
    return bench.configure("").project


@pytest.fixture
def marked(project):
    markers = [Marker(2, ODD + "\x07"), Marker(3, "boot", "log"), Marker(7, "update", "window", 8)]
    return store_board(project, ODD, markers=markers, holes=[(4, 4.9, "unplugged")])


def test_one_sample_in_a_million_reaches_the_top_of_the_picture(project):
    samples = np.full(1_000_000, 1e-3)
    samples[700_001] = 2e-3
    session = store(project, "spike", trace_of(samples))
    pixels = imread(io.BytesIO(plot([session]).image))
    blue = pixels[..., 2] - pixels[..., 0] > 0.05
    column = blue[:, 700:730].sum(axis=0).argmax() + 700
    assert blue[:, column].sum() > 200 > 10 * blue[:, column - 20].sum()
    assert session_chart([("", session)]).splitlines()[0].split() == ["2.00", "mA", "┤", "░"]


def test_the_axis_is_logarithmic_only_where_sleep_would_not_show():
    def is_log(samples):
        return scale([trace_of(np.tile(samples, 50)).envelope("current_a", 20)]).log

    assert is_log([5e-6] * 99 + [8e-3])
    assert is_log([-1e-6, 5e-6] * 50 + [8e-3])
    assert not is_log([0.011] * 99 + [0.05])
    assert not is_log([5e-6] * 98 + [-4e-3, 8e-3])
    assert not is_log([0.0] * 100)


def test_a_line_never_bridges_a_gap():
    line = steps(trace_of([1, 2, np.nan, np.nan, 3], interval_s=1.0).envelope("current_a", 100), 0.05)
    assert line.time_s.tolist() == [0, 1, 2, 4, 5]
    np.testing.assert_equal(line.mean, [1, 2, np.nan, 3, np.nan])


def test_spans_closer_than_a_pixel_are_joined():
    spans = np.array([[0, 5], [1, 2], [5.5, 6], [9, 10]])
    assert merged_spans(spans, 1).tolist() == [[0, 6], [9, 10]]


def test_a_plot_names_gaps_markers_and_activities_and_labels_stay_text(marked):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        texts = svg_texts(plot([marked], image_format="svg"))
        assert plot([marked]).image.startswith(b"\x89PNG")
    assert {ODD, "update", "no data: unplugged", "10 µA", "1 mA"} <= {text.strip() for text in texts}
    assert any(re.fullmatch(r"8.0 mA for .* ms, every 25\d ms", text) for text in texts)
    assert any("simulated" in text for text in texts)


def test_an_overlay_shares_a_quantity_or_says_why_not(project):
    amperes = store_board(project, "amperes", duration_s=2)
    watts = store(project, "watts", trace_of([0.5] * 2000, "power_w", 1e-3))
    assert said(plot([amperes, watts])).count("W, peak") == 2
    with pytest.raises(InputError, match="only a current"):
        plot([store(project, "bare", trace_of([0.1] * 100)), watts])


def test_long_names_leave_the_legend_whole_and_inside_the_picture(project):
    sessions = [
        store_board(project, f"{side} the change to the radio's timer", duration_s=1) for side in "AB"
    ]
    texts = svg_texts(plot(sessions, image_format="svg"))
    assert sum(bool(re.search(r"timer.*peak .* mA$", text)) for text in texts) == 2
    assert imread(io.BytesIO(plot(sessions).image))[:, -10:].min() == 1


def test_a_window_with_no_samples_is_refused(marked):
    with pytest.raises(InputError, match="no samples"):
        plot([marked], start_s=4.2, end_s=4.8)


@pytest.mark.anyio
async def test_a_model_gets_a_png_and_its_figures(bench, marked):
    async with bench.mcp() as client:
        text, image = (await finished(client, "plot_power_session", sessions=["last"])).content
    assert "peak 8.0" in text.text and "cover 91%" in text.text
    assert base64.b64decode(image.data).startswith(b"\x89PNG")


def test_the_commands_write_the_format_that_the_name_asks_for(bench, marked):
    done = bench.run("plot", "last", "-o", "out/a.SVG", "--from", "1s", "--to", "3s")
    assert done.returncode == 0 and "Warning" not in done.stderr
    assert ElementTree.parse(bench.folder / "out/a.SVG").getroot().tag.endswith("svg")
    assert ".png or .svg" in bench.json("plot", "last", "-o", "a.csv")["error"]["hint"]
    assert bench.json("report", "last", "-o", "r.md")["data"]["coverage"] == pytest.approx(0.91)
    assert (bench.folder / "r.md").read_text(encoding="utf-8").startswith("### Power")
    assert bench.json("report", "last", "--markdown", "-o", "r.html")["error"]["code"] == "bad_arguments"


def test_an_html_report_needs_nothing_else_and_keeps_labels_as_text(marked):
    html = session_report(marked, BatterySettings(cell="cr2032")).html()
    assert "<b>" not in html and "发送 &lt;b&gt;" in html
    assert re.findall(r'(?:src|href)="(.{10})', html) == ["data:image"]
    assert "CR2032: about" in html and "unplugged" in html


def test_a_markdown_report_has_the_verdict_its_parts_and_no_live_markup(project):
    before, after = store_board(project, "old", TAG), store_board(project, ODD, LEAKY_TAG, seed=1)
    text = comparison_report(project, [before], [after], BatterySettings(cell="cr2032")).markdown()
    assert "Worse: +" in text and "days lost" in text
    assert re.search(r"\| Sleep floor \| 5.0\d µA \| 30\d µA \| .* \| worse \|", text)
    prose = [line for line in text.splitlines() if not line.startswith("    ")]
    assert not any(re.search(r"(?<!\\)<b|@me|(?<!\\)\$", line) for line in prose)


def test_the_text_chart_shows_gaps_and_each_rail(project, marked):
    assert "█····" in session_chart([("", marked)]).replace("▁", "█")
    rails = store(project, "rails", {"main": simulate(TAG, 1), "radio": simulate(LEAKY_TAG, 1)})
    lines = session_chart([("", rails)], width=60).splitlines()
    assert {"main", "radio"} <= {line.strip() for line in lines}
    assert max(map(len, lines)) == 60


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pty")
def test_only_a_person_at_a_terminal_gets_the_chart(bench, marked):
    def on_a_terminal(*arguments):
        ours, theirs = os.openpty()
        with (
            subprocess.Popen([*AMPDIFF, *arguments], cwd=bench.folder, stdout=theirs),
            os.fdopen(ours, "rb", 0) as screen,
        ):
            os.close(theirs)
            shown = b""
            with suppress(OSError):
                while piece := screen.read(65536):
                    shown += piece
        return shown.decode()

    assert "█ mean" in on_a_terminal("stop", "last")
    assert "after: " in on_a_terminal("compare", "last", "last")
    assert on_a_terminal("analyze", "last", "--json").count("\n") == 1
    assert "█" not in bench.run("analyze", "last").stdout
