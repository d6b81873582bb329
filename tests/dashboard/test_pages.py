"""The real server, in a real browser. Any error on a page, or request to another address, fails a test."""

import re
from urllib.parse import parse_qs

import pytest
from playwright.sync_api import expect, sync_playwright
from support.bench import SIM, Workbench, until
from support.firmware import Firmware
from support.stored import LEAKY_TAG, TAG, store_board
from support.web import served

import ampdiff
from ampdiff.core.blocks import Marker
from ampdiff.drivers.sim import update_state

MARKUP = "<img src=x onerror=alert(1)>发送"
PATIENCE_MS = 60_000

expect.set_options(timeout=PATIENCE_MS)


@pytest.fixture(scope="module")
def browser(program):
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program("chromium"))


@pytest.fixture
def visit(browser):
    """Signs in to a server, and opens one of its pages."""
    context, faults = browser.new_context(viewport={"width": 1280, "height": 900}), []
    context.set_default_timeout(PATIENCE_MS)
    page = context.new_page()
    page.on("pageerror", faults.append)
    page.on("dialog", faults.append)
    page.on("console", lambda note: "Content Security" in note.text and faults.append(note.text))
    page.on(
        "request",
        lambda request: re.match(r"http://127\.0\.0\.1:|data:", request.url) or faults.append(request),
    )

    def open_page(server, path):
        context.request.post(f"{server.url}/login", headers={"Authorization": f"Bearer {server.token}"})
        page.goto(f"{server.url}/#/{path}")
        return page

    yield open_page
    context.close()
    assert faults == []


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    """A server with two measured commits and a transcript, and no meter."""
    outside = tmp_path_factory.mktemp("archive")
    (outside / "project").mkdir()
    bench = Workbench(outside / "project").configure('[battery]\ncell = "cr2032"\n')
    firmware = Firmware(bench)
    markers = [Marker(2, MARKUP), Marker(3, f"log {MARKUP}", "log")]
    old = {"markers": markers, "holes": [(5, 5.5, "unplugged")], "provenance": {"commit": firmware.first}}
    store_board(bench.project, "old", TAG, started_at=1.8e9, **old)
    store_board(bench.project, MARKUP, LEAKY_TAG, seed=1, provenance={"commit": firmware.commit(MARKUP)})
    with pytest.MonkeyPatch.context() as patch:
        for variable in ("HOME", "USERPROFILE"):
            patch.setenv(variable, str(outside))
        model = ampdiff.ScriptedModel([("list_power_sessions", {}), "There are two."])
        ampdiff.Agent(model, config=bench.config).ask(MARKUP)
        with served(bench.folder, "dashboard") as server:
            yield server


def figure(page, name):
    return page.locator(".readout").filter(has=page.get_by_text(name, exact=True)).locator("dd").first


def in_view(page, column):
    headings = ["", "Mean", "Std dev", "Min", "Max", "Charge", "Energy", "Samples", "Covered"]
    return page.locator(".selection td").nth(headings.index(column))


def coloured_pixels(page):
    """How many pixels of the first canvas are the trace's blue."""
    return page.locator("canvas").first.evaluate(
        """canvas => {
          const {data} = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
          let count = 0;
          for (let n = 0; n < data.length; n += 4) count += data[n + 3] > 100 && data[n + 2] - data[n] > 100;
          return count;
        }"""
    )


def drop(page, name, text):
    carried = page.evaluate_handle(
        "([name, text]) => { const d = new DataTransfer(); d.items.add(new File([text], name)); return d }",
        [name, text],
    )
    page.dispatch_event("body", "drop", {"dataTransfer": carried})


def test_a_session_shows_its_figures_events_and_trace_in_both_themes(visit, archive):
    page = visit(archive, "sessions")
    expect(page.get_by_role("link", name=MARKUP)).to_be_visible()
    page.get_by_role("link", name="old").click()
    expect(figure(page, "Sleep floor")).to_have_text(re.compile(r"(4\.9|5\.0)\d µA"))
    expect(figure(page, "CR2032")).to_contain_text("days")
    expect(page.locator(".events .label")).to_have_text([MARKUP, f"log {MARKUP}", "500 ms: unplugged"])
    expect(page.locator(".legend")).to_contain_text("simulated")
    expect(page.locator(".share").last).to_have_text(re.compile(r"\d\.\d%floor"))
    expect(page.get_by_role("heading", name="In words")).to_be_visible()
    assert coloured_pixels(page) > 3000
    grounds = set()
    for _ in ("light", "dark"):
        page.get_by_role("button", name="Theme").click()
        grounds.add(page.evaluate("getComputedStyle(document.documentElement).backgroundColor"))
    assert len(grounds) == 2
    until(lambda: coloured_pixels(page) > 3000)


def test_the_keyboard_zooms_to_single_samples_and_the_link_brings_the_view_back(visit, archive):
    page = visit(archive, "sessions/old")
    expect(in_view(page, "Covered")).to_have_text("95%")
    page.get_by_role("application").focus()
    for key in ["+", "+", "ArrowLeft", *"+" * 16]:
        page.keyboard.press(key)
    expect(in_view(page, "Samples")).to_have_text("8")
    link = page.url
    assert archive.token not in link
    assert float(parse_qs(link.partition("?")[2])["from"][0]) == pytest.approx(4.5, abs=1e-3)
    page.keyboard.press("0")
    expect(in_view(page, "Samples")).to_have_text("95,000")
    page.goto(link)
    expect(in_view(page, "Samples")).to_have_text("8")
    assert coloured_pixels(page) > 1000


def test_a_drag_selects_and_gives_the_figures_of_the_analysis(visit, archive):
    page = visit(archive, "sessions/old")
    expect(figure(page, "CR2032")).to_be_visible()
    plot = page.locator(".u-over")
    plot.hover(position={"x": plot.bounding_box()["width"] * 0.525, "y": 50})
    expect(page.locator(".cursor")).to_contain_text("no data: unplugged")
    plot.drag_to(plot, source_position={"x": 100, "y": 50}, target_position={"x": 400, "y": 50})
    expect(page.locator(".selection h2")).to_have_text("Selection")
    edges = {key: float(value) for key, (value,) in parse_qs(page.url.partition("?")[2]).items()}
    window = {"start_s": edges["a"], "end_s": edges["b"]}
    mean = archive.request("GET", "/api/sessions/old/main/figures", params=window).json()["data"][
        "current_a"
    ]["mean"]
    assert mean == pytest.approx(TAG.mean_current_a, rel=0.12)
    expect(in_view(page, "Mean")).to_have_text(f"{mean * 1e6:.1f} µA")
    page.mouse.wheel(0, -500)
    expect(page.locator("output")).to_have_text("2.23 s")


def test_a_commit_that_regressed_leads_to_the_verdict_and_its_parts(visit, archive):
    page = visit(archive, "commits")
    row = page.get_by_role("row").filter(has_text=MARKUP)
    expect(row).to_contain_text(re.compile("43.* µA.*worse.*Sleep floor.*simulated"))
    row.get_by_role("link", name="%").click()
    expect(figure(page, "Verdict")).to_have_text("Worse")
    expect(page.get_by_role("row").filter(has_text="Sleep floor")).to_contain_text(
        re.compile(r"\+30\d µA.*worse")
    )
    expect(page.locator("canvas")).to_have_count(2)
    page.get_by_role("button", name="Swap the sides").click()
    expect(figure(page, "Verdict")).to_have_text("Better")


def test_a_transcript_is_shown_as_text(visit, archive):
    page = visit(archive, "transcripts")
    page.get_by_role("link", name=MARKUP).click()
    transcript = page.frame_locator("iframe")
    expect(transcript.get_by_role("heading", name=MARKUP)).to_be_visible()
    expect(transcript.get_by_text("There are two.")).to_be_visible()


def test_an_empty_project_says_what_to_do_and_takes_a_dropped_file(visit, bench):
    with served(bench.folder, "dashboard") as server:
        for path, advice in {
            "live": "No meter is set up",
            "sessions": "No sessions yet",
            "compare": "needs two sessions",
            "commits": "No history to show",
            "jobs": "No jobs yet",
            "transcripts": "No transcripts yet",
            "sessions/lost": "There is no session or file 'lost'",
            "nowhere": "no such page",
        }.items():
            page = visit(server, path)
            expect(page.locator("main")).to_contain_text(advice)

        drop(
            page, "my log.csv", "time_s,current\n" + "".join(f"{n / 100},{12 + n % 2}\n" for n in range(200))
        )
        expect(page.get_by_role("dialog").get_by_role("alert")).to_contain_text("--unit")
        page.get_by_label("Units").fill("current=mA")
        page.get_by_role("button", name="Import", exact=True).click()
        expect(page.get_by_role("heading", name="my log")).to_be_visible()
        expect(figure(page, "Mean")).to_have_text("12.50 mA")
    page.get_by_role("link", name="Jobs").click()
    expect(page.get_by_role("alert")).to_contain_text("does not answer")


def test_live_meters_are_logged_with_the_buttons_and_a_lost_one_shows_no_figure(visit, bench):
    sensor = '[meters.sensor]\ndriver = "sim"\nfed_by = "main"\nstate_file = "sensor.json"\n'
    bench.configure(SIM.replace("MCU rail", MARKUP) + sensor)
    with served(bench.folder, "dashboard") as server:
        page = visit(server, "live?window=2")
        main, sensor = page.locator(".meter").nth(0), page.locator(".meter").nth(1)
        expect(main).to_contain_text(
            re.compile(rf"live.*simulated.*{re.escape(MARKUP)}.*Mean of 2 s1\d\d\.\d µA")
        )
        expect(page.locator(".key")).to_have_text(
            [re.compile(r"main itself \d\d%"), re.compile(r"sensor \d+")]
        )
        assert coloured_pixels(page) > 1000

        page.get_by_label("Duration").fill("soon")
        page.keyboard.press("Enter")
        expect(page.get_by_role("alert")).to_contain_text("not a duration")
        page.get_by_label("Duration").clear()
        page.get_by_label("Session name").fill("by hand")
        page.keyboard.press("Enter")
        page.get_by_label("Marker label").fill("pressed")
        page.keyboard.press("Enter")
        expect(page.get_by_text("Marked 'pressed'")).to_be_visible()

        update_state(bench.folder / "sensor.json", fault="unplugged")
        expect(sensor).to_contain_text(re.compile("unavailable.*Mean–"))
        page.get_by_role("button", name="Stop").click()
        expect(page.get_by_role("heading", name="by hand")).to_be_visible()
        expect(page.locator(".events")).to_contain_text(re.compile("pressed.*gap"))
        page.get_by_role("link", name="Sessions").click()
        expect(page.locator("td .badge", has_text="simulated")).to_have_count(2)
    assert not bench.project.store.sessions()[0].is_recording()


def test_a_job_is_followed_to_its_outcome(visit, bench):
    firmware = Firmware(bench).configure()
    held = firmware.flag("hold-build")
    job = bench.ok("measure_power_change")["job"]
    try:
        with served(bench.folder, "dashboard") as server:
            page = visit(server, "jobs")
            expect(page.get_by_role("progressbar")).to_be_visible()
            held.unlink()
            expect(page.locator(".outcome")).to_contain_text("mA")
            page.get_by_role("link", name="See its session").click()
            expect(figure(page, "Mean")).to_have_text(re.compile(r"(9\.99\d|10\.00) mA"))
    finally:
        held.unlink(missing_ok=True)
        firmware.finish(job)
