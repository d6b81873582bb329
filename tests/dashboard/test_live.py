"""The Live page, in a real browser, while meters, the server and the configuration come and go."""

import re
from contextlib import contextmanager

import psutil
from playwright.sync_api import expect
from support.bench import SIM, STEADY
from support.http_meter import HttpMeter
from support.pages import MARKUP, coloured_pixels, figure, press
from support.plugs import MqttDevice
from support.pty_device import LineDevice, needs_pty
from support.servers import Mosquitto
from support.web import served

from ampdiff.drivers.sim import update_state


def state(card):
    return card.locator("h3 + .badge")


@contextmanager
def suspended(server):
    process = psutil.Process(server.process.pid)
    # On Windows, a virtual environment's Python is a launcher with one child.
    family = [process, *(child for child in process.children() if "dashboard" in child.cmdline())]
    for each in family:
        each.suspend()
    try:
        yield
    finally:
        for each in family:
            each.resume()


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


def test_the_page_follows_a_session_to_its_end_whatever_becomes_of_the_configuration(visit, bench):
    bench.configure(STEADY)
    with served(bench.folder, "dashboard") as server:
        page = visit(server, "live")
        expect(state(page)).to_have_text("live")
        page.get_by_label("Session name").fill("brief")
        page.get_by_label("Duration").fill("1s")
        press(page, "Start logging")
        outcome = page.locator("main [role=status]")
        expect(outcome).to_have_text("Finishedbriefafter 1 s")
        expect(outcome.get_by_role("link")).to_have_attribute(
            "href", re.compile(bench.project.store.sessions()[0].id)
        )

        page.get_by_label("Session name").fill("long")
        press(page, "Start logging")
        # The meter's state alone may still be that of the brief session.
        expect(page.get_by_label("Marker label")).to_be_visible()
        expect(state(page)).to_have_text("logging")
        bench.configure("[meter.main")
        expect(page.get_by_role("alert")).to_contain_text("ampdiff.toml")
        page.get_by_label("Marker label").fill("still here")
        press(page, "Mark")
        expect(outcome).to_contain_text("Marked 'still here'")
        press(page, "Stop")
        expect(page.locator(".events")).to_contain_text("still here")
    assert [session.state for session in bench.project.store.sessions()] == ["complete"] * 2


def test_a_silent_server_shows_no_figure_and_a_released_port_stays_free(visit, bench):
    bench.configure(STEADY)
    with served(bench.folder, "dashboard") as server:
        page = visit(server, "live")
        expect(figure(page, "Now")).to_have_text(re.compile(r"24\d mA"))
        with suspended(server):
            expect(page.locator("#offline")).to_be_visible()
            expect(state(page)).to_have_text("not current")
            expect(figure(page, "Now")).to_have_text("–")
        expect(state(page)).to_have_text("live")
        expect(page.locator("#offline")).to_be_hidden()

        assert bench.json("release")["data"]["released"] == ["main"]
        for _ in range(3):
            page.wait_for_event("requestfinished")
        (link,) = bench.project.links(use=False)
        assert not link.is_running() and not link.control.starting.exists()
        expect(state(page)).to_have_text("released")
        press(page, "Open it again")
        expect(state(page)).to_have_text("live")


@needs_pty
def test_real_meters_leave_and_return_and_one_that_repeats_itself_is_not_live(
    visit, bench, program, tmp_path
):
    with (
        Mosquitto(program, tmp_path) as broker,
        LineDevice(tmp_path / "port", b"3.3 V 7 mA\n3.3 V 7.002 mA\n", 10) as sketch,
        HttpMeter() as panel,
    ):
        bench.configure(
            f'[meters.plug]\ndriver = "mqtt"\nprofile = "shelly"\ntopic = "plug"\nurl = "{broker.url}"\n'
            f'[meters.sketch]\ndriver = "serial-lines"\nport = "{sketch.port}"\n'
            f'[meters.panel]\ndriver = "http"\nprofile = "realtime"\nurl = "{panel.url}"\ninterval_s = 0.2\n'
        )
        with served(bench.folder, "dashboard") as server:
            page = visit(server, "live?window=2")
            plug_card, sketch_card, panel_card = (page.locator(".meter").nth(n) for n in range(3))

            def report(watts):
                with MqttDevice(broker) as plug:
                    while figure(plug_card, "Now").inner_text() != f"{watts:.1f} W":
                        plug.publish("plug/status/switch:0", {"apower": watts, "output": True})
                        page.wait_for_event("requestfinished")

            report(40)
            expect(figure(sketch_card, "Now")).to_have_text("7.00 mA")
            expect(figure(panel_card, "Now")).to_have_text("246 mA")

            broker.kill()
            sketch.unplug()
            panel.frozen = True
            for card in (plug_card, sketch_card):
                expect(state(card)).to_have_text("unavailable")
                expect(figure(card, "Now")).to_have_text("–")
            expect(state(panel_card)).to_have_text("stale")
            expect(panel_card).to_contain_text("has not changed for")
            expect(figure(panel_card, "Now")).to_have_text("–")

            broker.start()
            sketch.text = b"3.3 V 9 mA\n3.3 V 9.002 mA\n"
            sketch.plug()
            panel.frozen = False
            report(25)
            expect(figure(sketch_card, "Now")).to_have_text("9.00 mA")
            expect(state(panel_card)).to_have_text("live")
            expect(page.get_by_role("alert")).to_have_count(0)
