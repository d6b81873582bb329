"""The real server, in a real browser, on a project that has sessions and no meter."""

import re
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect
from support.bench import Workbench, until
from support.firmware import Firmware
from support.pages import (
    MARKUP,
    broken_figures,
    cells,
    coloured_pixels,
    drop,
    drop_path,
    figure,
    in_view,
    overflows,
    press,
    query_of,
    readout_at,
    scrolls_sideways,
)
from support.servers import certificate
from support.stored import LEAKY_TAG, TAG, store, store_board
from support.tls_proxy import tls_proxy
from support.waveforms import NODE, Waveform, beacon, staged
from support.web import served

import ampdiff
from ampdiff.core.blocks import Marker
from ampdiff.lab.conclusion import conclude
from ampdiff.lab.jobs import Job, jobs_folder
from ampdiff.lab.plans import Plan
from ampdiff.project.ledger import note_checked
from ampdiff.render.report_contents import comparison_report

PHONE = {"width": 390, "height": 800}
#: The third stage, the transmission, lasts 9 ms instead of 6.
SLOW_NODE = [
    (0.009, level_a) if at == 2 else (length_s, level_a) for at, (length_s, level_a) in enumerate(NODE)
]


def connecting(boot_s):
    """It starts, advertises, is connected from 15 s to 25 s, and advertises again."""
    wave = Waveform(40, 3e-6).add(0, boot_s, 20e-3).every(0.5, 0.005, 8e-3, first_s=3.2, until_s=15)
    return wave.every(0.1, 0.003, 12e-3, first_s=15, until_s=25).every(0.5, 0.005, 8e-3, first_s=25.4).trace()


def store_sessions(project):
    for seed in range(2):
        store(project, f"node {seed}", staged(seed=seed, wakes=6).trace(), provenance={"mode": "eco"})
        edited = {"commit": "abcdef0" * 5, "dirty": seed == 1}
        store(project, f"slow {seed}", staged(SLOW_NODE, seed=2 + seed, wakes=6).trace(), provenance=edited)
    wrapped = Waveform(60, 1e-4, rate_hz=100, noise_a=4e-5).every(2, 0.2, 0.05)
    wrapped.current_a %= 20.0
    store(project, "wrapped", wrapped.trace())
    store(project, "leak", Waveform(20, 1e-5).every(1, 0.01, 5e-3).add(12, 8, 5e-6).trace())
    store(project, "boot", connecting(1))
    store(project, "long boot", connecting(2))
    for name, peak_a in (("rails", 8e-3), ("dearer rails", 16e-3)):
        rails = {
            f"r{n}": beacon(1, period_s=0.1, seed=n, peak_a=peak_a if n == 6 else 8e-3) for n in range(7)
        }
        store(project, name, {rail: wave.trace(volts=3.3) for rail, wave in rails.items()})


def store_history(project, firmware):
    """Twelve checked commits in the mode `eco`, which draws 22% more from the tenth on, and 40 unmeasured ones.

    The first five are checked in the mode `fast` too, and later than in `eco`. There they creep up.
    """

    def check(commit, mode, level_a, seed):
        trace = Waveform(1, level_a, noise_a=1e-6, rate_hz=500, seed=seed).trace()
        note_checked(project, store(project, None, trace, provenance={"commit": commit, "mode": mode}), True)

    for number in range(12):
        commit = firmware.commit(f"Change {number}")
        check(commit, "eco", 10e-3 * (1.22 if number >= 9 else 1) * (1 + number % 3 / 1000), number)
        if number < 5:
            check(commit, "fast", 20e-3 * 1.015**number, number)
    for number in range(40):
        firmware.git("commit", "-q", "--allow-empty", "-m", f"Reword {number}")


def store_job(project, name, answer=None):
    job = Job(folder=jobs_folder(project) / name, plan=Plan(kind="check", title=name), device={})
    job.state = "done" if answer else "cancelled"
    if answer:
        job.keep_answer(answer)
    job.folder.mkdir(parents=True)
    job.save()


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    """Two checked commits, more sessions, 64 jobs and a transcript, and their server."""
    outside = tmp_path_factory.mktemp("archive")
    (outside / "project").mkdir()
    with pytest.MonkeyPatch.context() as patch:
        for variable in ("HOME", "USERPROFILE"):
            patch.setenv(variable, str(outside))
        bench = Workbench(outside / "project").configure('[battery]\ncell = "cr2032"\n')
        project, firmware = bench.project, Firmware(bench)
        store_sessions(project)
        markers = [Marker(2, MARKUP), Marker(3, f"log {MARKUP}", "log")]
        known = {
            "markers": markers,
            "holes": [(5, 5.5, "unplugged")],
            "provenance": {"commit": firmware.first},
        }
        old = store_board(project, "old", TAG, started_at=1.8e9, **known)
        new = store_board(project, MARKUP, LEAKY_TAG, seed=1, provenance={"commit": firmware.commit(MARKUP)})
        store_job(project, "first", conclude(project, [old]))
        store_job(project, "second", conclude(project, [new]))
        store_history(project, firmware)
        for number in range(62):
            store_job(project, f"job-{number}")
        model = ampdiff.ScriptedModel([("list_power_sessions", {}), "There are two, of 10 s."])
        ampdiff.Agent(model, config=bench.config).ask(MARKUP)
        with served(bench.folder, "dashboard", "--allow-host", "bench.localhost", TZ="EST5") as server:
            yield SimpleNamespace(server=server, project=project, firmware=firmware, old=old, new=new)


@pytest.fixture
def archive(stored):
    return stored.server


def test_a_session_shows_its_figures_events_and_trace_in_both_themes(visit, archive):
    page = visit(archive, "sessions")
    expect(page.get_by_role("link", name=MARKUP)).to_be_visible()
    page.get_by_role("link", name="old").click()
    expect(figure(page, "Sleep floor")).to_have_text(re.compile(r"(4\.9|5\.0)\d µA"))
    expect(figure(page, "CR2032")).to_contain_text("days")
    expect(page.locator(".events .label")).to_have_text([MARKUP, f"log {MARKUP}", "500 ms: unplugged"])
    expect(page.locator(".legend")).to_contain_text("simulated")
    expect(page.get_by_role("row").filter(has_text="Floor")).to_have_text(re.compile(r"Floor\d\.\d%"))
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
    assert float(query_of(page)["from"][0]) == pytest.approx(4.5, abs=1e-3)
    page.keyboard.press("0")
    expect(in_view(page, "Samples")).to_have_text("95,000")
    page.goto(link)
    expect(in_view(page, "Samples")).to_have_text("8")
    assert coloured_pixels(page) > 1000


def test_a_drag_selects_and_gives_the_figures_of_the_analysis(visit, archive):
    page = visit(archive, "sessions/old")
    expect(figure(page, "CR2032")).to_be_visible()
    plot = page.locator(".u-over")
    until(lambda: "no data: unplugged" in readout_at(page, plot.bounding_box()["width"] * 0.525))
    plot.drag_to(plot, source_position={"x": 100, "y": 50}, target_position={"x": 400, "y": 50})
    expect(page.locator(".selection h2")).to_have_text("Selection")
    edges = {key: float(query_of(page)[key][0]) for key in "ab"}
    window = {"start_s": edges["a"], "end_s": edges["b"]}
    mean = archive.request("GET", "/api/sessions/old/main/figures", params=window).json()["data"][
        "current_a"
    ]["mean"]
    assert mean == pytest.approx(TAG.mean_current_a, rel=0.12)
    expect(in_view(page, "Mean")).to_have_text(f"{mean * 1e6:.1f} µA")
    page.mouse.wheel(0, -500)
    expect(page.locator("output")).to_have_text("2.23 s")


def test_a_commit_that_regressed_leads_to_the_verdict_and_its_parts(visit, archive):
    page = visit(archive, "commits?series=No%20mode")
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


def test_commits_are_shown_one_mode_at_a_time_and_each_change_leads_to_its_own_comparison(visit, stored):
    page = visit(stored.server, "commits")
    expect(page.get_by_label("Mode")).to_have_value("Mode eco")
    expect(page.locator(".history a")).to_have_text([re.compile(r"^1[02]\.\d mA")] * 12)

    def row(number):
        return page.get_by_role("row").filter(has=page.get_by_text(f"Change {number}", exact=True))

    def commit(number):
        return stored.firmware.git("rev-parse", "--short=7", f"HEAD~{51 - number}")

    expect(row(9)).to_contain_text(re.compile(rf"worse\+22%.*the usual level of \d runs, up to {commit(8)}"))
    row(9).get_by_role("link", name="+22%").click()
    expect(figure(page, "Change")).to_have_text("+22% ")
    expect(page.locator("main")).to_contain_text("judged by the bench's usual band")
    page.go_back()
    expect(row(4)).to_contain_text(commit(3))
    row(4).get_by_role("link", name="%").click()
    expect(figure(page, "Before")).to_have_text(re.compile(r"10\.0\d* mA"))
    page.go_back()
    page.get_by_label("Mode").select_option("Mode fast")
    expect(row(4)).to_contain_text(f"slow creep+6.1% since {commit(0)}")
    expect(page.locator(".history a")).to_have_count(5)
    press(page, "All")
    expect(page.get_by_text("None of these commits was measured")).to_be_visible()


def test_the_trend_shows_one_modes_band_and_its_step_which_leads_to_a_comparison(visit, archive):
    page = visit(archive, "trend")
    expect(page.locator("main")).to_contain_text("1 lasting step in 12 runs: 9 pass, 3 fail")
    chart = page.get_by_role("group", name="Mean current")
    expect(chart.locator("a")).to_have_count(12)
    parts = (
        chart.locator(".band").first,
        chart.locator("a").nth(8),
        chart.locator(".step"),
        chart.locator("a").nth(9),
    )
    band, usual, step, worse = (part.bounding_box() for part in parts)
    assert usual["x"] < step["x"] < worse["x"]
    assert (
        worse["y"] + worse["height"]
        < band["y"]
        < usual["y"] + usual["height"] / 2
        < band["y"] + band["height"]
    )
    expect(chart.locator("a").nth(9).locator(".failed")).to_have_count(1)
    page.get_by_label("Mode").select_option("Mode fast")
    expect(chart.locator("a")).to_have_count(5)
    expect(chart.locator(".band")).to_have_count(0)
    page.go_back()
    page.get_by_role("link", name="Compare the runs beside it").click()
    expect(figure(page, "Change")).to_have_text("+22% ")
    expect(page.get_by_text("That step was found in the whole series")).to_be_visible()


def test_a_steps_comparison_leaves_out_a_run_that_has_no_figures(visit, page, archive):
    def spoil_newest(route):
        answer = route.fetch().json()
        newest = next(run for run in reversed(answer["data"]["runs"]) if run["mode"] == "eco")
        newest["mean_current_a"] = None
        route.fulfill(json=answer)

    page.route("**/api/trend*", spoil_newest)
    link = visit(archive, "trend").get_by_role("link", name="Compare the runs beside it")
    assert link.get_attribute("href").count("candidate=") == 2


def test_a_link_keeps_the_axes_and_the_clock_shows_at_once(visit, archive):
    page = visit(archive, "sessions/old")
    trace = page.get_by_role("application")
    expect(trace).to_have_attribute("aria-description", re.compile("0 s, 1 s, 2 s"))
    press(page, "Clock, UTC+05:45")
    expect(trace).to_have_attribute("aria-description", re.compile("13:45:00, 13:45:01"))
    press(page, "Power")
    press(page, "Log")
    press(page, "Linear")
    page.wait_for_url(re.compile("quantity=power_w&axis=linear&time=clock"))
    page.reload()
    expect(page.locator("[aria-pressed=true]")).to_have_text(["Linear", "Power", "Clock, UTC+05:45"])
    expect(trace).to_have_attribute("aria-description", re.compile("13:45:00"))
    until(lambda: "W" in readout_at(page, 50))


def test_episodes_lie_along_the_trace_and_lead_to_their_place(visit, archive):
    page = visit(archive, "sessions/boot")
    expect(figure(page, "CR2032")).to_be_visible()
    expect(in_view(page, "Samples")).to_have_text("80,000")
    episodes = page.get_by_role("group", name="Episodes").get_by_role("button")
    expect(episodes).to_have_text([re.compile(text) for text in ("Start-up", "routine", "3.. µA", "routine")])
    connected, plot = episodes.nth(2).bounding_box(), page.locator(".u-over").bounding_box()
    assert (connected["x"] - plot["x"]) / plot["width"] * 40 == pytest.approx(15, abs=0.5)
    # 20 mC of start-up, beside 3.6 mC of connection and 2.2 mC of adverts.
    expect(page.get_by_role("row", name=re.compile(r"^Start-up 7\d%"))).to_be_visible()
    episodes.nth(2).click()
    expect(episodes).to_have_count(1)
    expect(in_view(page, "Mean")).to_have_text(re.compile(r"3[67]\d\.\d µA"))


def test_a_click_on_an_activity_shows_its_stages_and_then_one_wake(visit, archive):
    page = visit(archive, "sessions/node%200")
    press(page, "A1")
    stages = page.locator(".stages tbody tr")
    expect(stages).to_have_count(len(NODE))
    levels = [float(row[3].removesuffix(" mA")) / 1000 for row in cells(stages)]
    assert levels == pytest.approx([level_a for _, level_a in NODE], rel=0.03)
    press(page, "Hide")
    expect(page.locator(".stages")).to_be_hidden()
    trace = page.get_by_role("application")
    trace.click(position={"x": 300, "y": trace.bounding_box()["height"] - 10})
    page.get_by_role("button", name=re.compile("mC at")).first.click()
    expect(page.locator("output")).to_have_text(re.compile(r"24\d ms"))
    page.wait_for_url(re.compile("activity=A1&at="))
    page.reload()
    expect(page.locator(".stages > .row").first).to_contain_text(re.compile(r"at \d\.300 s"))


def test_several_runs_are_picked_and_their_wakes_aligned_with_the_changed_stage_marked(visit, archive):
    page = visit(archive, "compare?baseline=node%200&candidate=slow%200")
    for side, run in (("Before", r"node 1 mode eco · 2\.5\d mA"), ("After", "slow 1")):
        page.get_by_role("button", name=f"{side}:").click()
        page.get_by_label(re.compile(run)).check()
        press(page, "Show")
        expect(page.get_by_role("button", name=f"{side}: 2 runs")).to_be_visible()
    expect(figure(page, "Verdict")).to_have_text("Worse")
    expect(page.locator("main")).not_to_contain_text("one run a side")
    expect(page.locator(".wake .line")).to_have_count(2)
    expect(page.locator(".wake .name")).to_have_text(re.compile(r"longer, \+3[23]\d µC"))
    mark, line = (page.locator(f".wake {part}").last.bounding_box() for part in (".mark", ".line"))
    to_s = sum(length_s for length_s, _ in SLOW_NODE) / line["width"]
    assert [(mark["x"] - line["x"]) * to_s, mark["width"] * to_s] == pytest.approx([0.052, 0.009], abs=0.002)
    page.set_viewport_size(PHONE)
    until(lambda: not overflows(page))


@pytest.mark.parametrize(
    ("sides", "part"), [(("old", MARKUP), "Sleep floor"), (("boot", "long boot"), "Start-up charge")]
)
def test_a_comparison_has_the_figures_of_its_sentence_and_of_its_report(visit, stored, sides, part):
    before, after = ([next(s for s in stored.project.store.sessions() if s.label == name)] for name in sides)
    page = visit(stored.server, f"compare?baseline={before[0].id}&candidate={after[0].id}")
    report = comparison_report(stored.project, before, after, stored.project.config.settings.battery)
    expect(page.locator(".verdict > p")).to_have_text(report.conclusion)
    shown = cells(page.locator("tbody").first.locator("tr"))
    assert [row[:5] + row[6:] for row in shown] == [list(row) for row in report.tables[0].rows]
    assert [part, "worse"] in [[row[0], row[-1]] for row in shown]
    _, old, new, change, interval, *_ = shown[0]
    size, unit, _ = change.split()
    assert f"{size} {unit} ({interval.replace(f' {unit}', '')})" in report.conclusion
    assert f"{old} to {new}" in report.conclusion
    expect(figure(page, "Before")).to_have_text(old)
    if part == "Sleep floor":
        days = re.search(r"CR2032: (\S+) days to (\S+) days", report.conclusion)
        expect(figure(page, "CR2032")).to_have_text(f"{days[1]}→{days[2]} days")


def test_false_readings_have_no_figure_in_the_list_or_in_a_comparison(visit, stored):
    page = visit(stored.server, "compare?baseline=old&candidate=wrapped")
    expect(page.locator(".verdict > p")).to_contain_text("wrapped round")
    expect(page.locator(".verdict dt")).to_have_text(["Verdict"])
    page = visit(stored.server, "sessions")
    expect(page.locator("tr", has_text="wrapped")).to_contain_text("readings cannot be true")
    page = visit(stored.server, "sessions/wrapped")
    expect(page.locator(".selection")).to_contain_text("wrapped round")
    expect(in_view(page, "Mean")).to_have_text("–")


def test_a_session_of_uncommitted_changes_is_told_from_its_commit(visit, archive):
    commits = visit(archive, "sessions").locator("td", has_text="abcdef0")
    expect(commits).to_have_text(["abcdef0 with changes", "abcdef0"])


def test_a_finding_is_listed_in_the_summarys_own_words(visit, archive):
    findings = visit(archive, "sessions/leak").locator(".events .label")
    expect(findings).to_have_text([re.compile(r"the floor rose from (10\.0|9\.9\d) µA to 15\.0 µA")])


def test_the_routines_average_is_said_to_be_the_routines(visit, stored):
    expect(visit(stored.server, "sessions/boot").locator(".readouts")).to_contain_text("of the routine alone")


def test_a_report_is_dark_where_the_reader_is_and_breaks_no_figure_on_a_phone(page, stored):
    battery = stored.project.config.settings.battery
    page.goto("about:blank")
    page.set_viewport_size(PHONE)
    page.emulate_media(color_scheme="dark")
    page.set_content(comparison_report(stored.project, [stored.old], [stored.new], battery).html())
    expect(page.locator("img")).to_have_css("filter", re.compile("invert"))
    expect(page.get_by_role("row").filter(has_text="old")).to_contain_text(re.compile(r"2027-01-1\d \S+ UTC"))
    assert (broken_figures(page), scrolls_sideways(page), overflows(page)) == ([], False, False)


@pytest.mark.parametrize(
    ("path", "last"),
    [
        ("sessions", "td"),
        ("sessions/old", ".said + .said"),
        ("compare?baseline=node 0&candidate=slow 0", ".selection td"),
    ],
)
def test_a_phone_hides_no_column_and_parts_no_number_from_its_unit(visit, page, archive, path, last):
    page.set_viewport_size(PHONE)
    expect(visit(archive, path).locator(last).first).to_be_attached()
    assert (broken_figures(page), scrolls_sideways(page)) == ([], False)
    assert "\u00a0" not in page.locator("main").text_content()
    assert page.locator("svg span").count() == 0


def test_every_rail_can_be_shown_and_compared(visit, archive):
    page = visit(archive, "sessions/rails")
    press(page, "Rails: 6 of 7 ▾")
    press(page.get_by_role("dialog"), "All")
    press(page, "Show")
    expect(page.locator("canvas")).to_have_count(7)
    names = page.get_by_role("cell", name=re.compile(r"^A\d on r\d"))
    expect(names).to_have_count(7)
    assert {text[-2:] for text in names.all_inner_texts()} == {f"r{n}" for n in range(7)}
    page = visit(archive, "compare?baseline=rails&candidate=dearer%20rails")
    expect(page.locator(".legend h3").last).to_have_text("After: dearer rails, r6")
    page.get_by_label("Rail", exact=True).select_option("r2")
    expect(page.locator(".legend h3").last).to_have_text("After: dearer rails, r2")
    expect(figure(page, "Verdict")).not_to_have_text("Worse")


def test_sessions_are_told_apart_renamed_and_deleted_but_a_baseline_is_kept(visit, stored):
    known = {"commit": "abc1234" * 5, "mode": "turbo", "purpose": "experiment"}
    spare = store_board(stored.project, None, duration_s=1, provenance=known)
    page = visit(stored.server, "sessions")
    expect(page.get_by_role("row").filter(has_text=spare.id)).to_contain_text(
        re.compile(r"abc1234turbomain 1\d\d µA")
    )
    expect(page.get_by_role("row").filter(has_text="baseline")).to_contain_text("old")
    press(page, f"Rename {spare.id}")
    page.get_by_label("New name").fill("last")
    press(page, "Rename")
    expect(page.get_by_role("alert")).to_contain_text("cannot name a session")
    page.get_by_label("New name").fill("spare")
    press(page, "Rename")
    for name in ("spare", "old"):
        page.get_by_label(f"Choose {name}").check()
    press(page, "Delete…")
    press(page, "Delete for good")
    expect(page.get_by_role("alert")).to_contain_text("old is a baseline")
    press(page, "Close")
    page.get_by_role("link", name="spare").click()
    expect(page.get_by_role("heading", name="spare")).to_be_visible()
    press(page, "Delete…")
    press(page, "Delete for good")
    expect(page.get_by_role("link", name="old")).to_be_visible()
    assert stored.project.store.get(spare.id) is None
    page = visit(stored.server, f"compare?baseline=old&candidate={spare.id}")
    expect(page.get_by_role("alert")).to_contain_text("It may have been deleted")


def test_every_job_is_listed_and_a_failed_check_leads_to_its_comparison(visit, archive):
    page = visit(archive, "jobs")
    outcomes = page.locator("h3 + .badge")
    expect(outcomes).to_have_text([*["cancelled"] * 62, "failed", "passed"])
    expect(outcomes.nth(62)).to_have_class(re.compile("worse"))
    page.get_by_role("link", name="Against the baseline").click()
    expect(figure(page, "Verdict")).to_have_text("Worse")


def test_a_transcript_is_shown_as_text_with_its_zone_and_in_the_pages_theme(visit, archive):
    page = visit(archive, "transcripts")
    expect(page.get_by_role("row").last).to_contain_text("UTC+05:45")
    page.get_by_role("link", name=MARKUP).click()
    transcript = page.frame_locator("iframe")
    expect(transcript.get_by_role("heading", name=MARKUP)).to_be_visible()
    expect(transcript.get_by_text("There are two, of 10 s.")).to_be_visible()
    assert broken_figures(page.frames[-1]) == []
    expect(transcript.locator("h1")).to_contain_text("UTC-05:00")
    press(page, "Theme: auto")
    press(page, "Theme: light")
    expect(transcript.locator("html")).to_have_css("background-color", "rgb(18, 23, 30)")


def test_the_whole_printed_link_signs_in_behind_a_tls_proxy(page, archive, program, tmp_path):
    with tls_proxy(*certificate(program, tmp_path), archive.port) as port:
        page.goto(f"https://bench.localhost:{port}/#/sessions/old")
        for pasted in (f"{archive.url}/login#token=wrong", "发送"):
            page.get_by_role("alert").evaluate("alert => alert.textContent = ''")
            page.get_by_label("Paste").fill(pasted)
            press(page, "Sign in")
            expect(page.get_by_role("alert")).to_have_text("That is not this server's token.")
        page.get_by_label("Paste").fill(archive.announcement["summary"].splitlines()[-1])
        press(page, "Sign in")
        expect(in_view(page, "Samples")).to_have_text("95,000")
        (cookie,) = page.context.cookies(page.url)
        assert cookie["secure"] and cookie["httpOnly"] and archive.token not in page.url + cookie["value"]
        # A request that changes something carries the proxy's Origin.
        press(page, "Delete…")
        press(page, "Delete for good")
        expect(page.get_by_role("alert")).to_contain_text("is a baseline")


def test_a_file_that_says_little_is_settled_with_pickers_in_one_round(visit, archive):
    page = visit(archive, "jobs")
    drop(
        page,
        "capture 12:30.csv",
        f"a,b,{MARKUP}\n" + "".join(f"{12 + n % 2},{n % 7},x\n" for n in range(2000)),
    )
    dialog = page.get_by_role("dialog")
    expect(dialog.get_by_role("columnheader")).to_have_text(["a", "b", MARKUP])
    asked = dialog.locator("[aria-invalid=true]")
    expect(asked).to_have_count(3)
    expect(dialog).not_to_contain_text("--")
    page.get_by_label("Current column").select_option("a")
    page.get_by_label("Current unit").select_option("mA")
    page.get_by_label("Sample rate").fill("fast")
    page.keyboard.press("Tab")
    expect(dialog.get_by_role("alert")).to_have_text("'fast' is not a sample rate. Write it as 1 kHz.")
    page.get_by_label("Sample rate").fill("1kHz")
    page.keyboard.press("Tab")
    expect(dialog).to_contain_text("2 s at 1.00 kS/s. It has no voltage")
    page.get_by_label("Supply voltage").fill("3.3V")
    press(page, "Import")
    expect(page.get_by_role("heading", name="capture 12:30")).to_be_visible()
    expect(figure(page, "Mean")).to_have_text("12.50 mA")
    expect(figure(page, "Energy")).to_have_text("82.5 mJ")


def test_a_clear_file_needs_no_question_and_its_uneven_rows_zoom_to_single_samples(visit, archive):
    page = visit(archive, "transcripts")
    steps_us = [7 + n * n % 11 for n in range(3000)]
    rows = (f"{sum(steps_us[:n]) / 1e6:.6f},{n % 5 + 1},3.3\n" for n in range(len(steps_us)))
    drop(page, "uneven.csv", "time_s,current_mA,voltage_V\n" + "".join(rows))
    expect(in_view(page, "Samples")).to_have_text("3,000")
    expect(page.locator(".legend")).not_to_contain_text("S/s")
    page.get_by_role("application").focus()
    for key in "+" * 11:
        page.keyboard.press(key)
    expect(in_view(page, "Samples")).to_have_text(re.compile("^[123]$"))
    expect(in_view(page, "Covered")).to_have_text("100%")


def test_a_folder_is_explained_and_closing_an_import_cancels_it(visit, stored, tmp_path):
    page = visit(stored.server, "transcripts")
    expect(page.get_by_role("link", name=MARKUP)).to_be_visible()
    drop_path(page, tmp_path)
    expect(page.get_by_role("dialog").get_by_role("alert")).to_contain_text("That is a folder")
    press(page, "Close")

    held = []
    page.route("**/import", lambda route: held.append(route))
    drop(page, "unwanted.csv", "time_s,power_W\n0,1\n1,2\n2,1\n")
    until(lambda: page.get_by_text("Importing…").is_visible() and held)
    with page.expect_response("**/discard"):
        press(page, "Close")
    held[0].continue_()
    expect(page.locator("#news")).to_contain_text("unwanted.csv: The import was cancelled")
    assert "unwanted" not in [session.label for session in stored.project.store.sessions()]
    assert not list(stored.project.data_folder.rglob("unwanted.csv"))


def test_an_empty_project_says_what_to_do_and_a_lost_server_is_reported(visit, bench):
    with served(bench.folder, "dashboard") as server:
        for path, advice in {
            "live": "No meter is set up",
            "sessions": "No sessions yet",
            "compare": "needs two sessions",
            "commits": "No history to show",
            "trend": "No run to judge yet",
            "jobs": "No jobs yet",
            "transcripts": "No transcripts yet",
            "sessions/lost": "There is no session or file 'lost'",
            "nowhere": "no such page",
        }.items():
            page = visit(server, path)
            expect(page.locator("main")).to_contain_text(advice)
    page.get_by_role("link", name="Jobs").click()
    expect(page.get_by_role("alert")).to_contain_text("does not answer")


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
