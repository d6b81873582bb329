"""How a check measures: when it is ready, for how long, how often, and from power-on."""

import threading

from pytest import approx
from support.bench import until

from ampdiff.lab.jobs import all_jobs
from ampdiff.live.recording import note_event
from ampdiff.project.pins import pins

SUPPLY = "voltage_v = 3.3\nmax_voltage_v = 3.6\n"


def test_it_waits_until_the_device_is_ready(firmware):
    firmware.configure(
        meter="startup_s = 2\nstartup_current_a = 0.05\n", device='ready = "current < 20mA for 0.3s"'
    )
    assert firmware.result("measure_power_change")["mean_current_a"] == approx(0.01, rel=0.01)


def test_a_first_run_wholly_inside_a_join_is_no_baseline(firmware):
    firmware.configure()
    firmware.write({"main.ma": 40})

    def join():
        until(lambda: any("settles" in (job.step or "") for job in all_jobs(firmware.bench.project)))
        (firmware.outside / "next.json").write_text('{"sleep_current_a": 3e-4}')
        (firmware.outside / "next.json").replace(firmware.outside / "board.json")

    device = threading.Thread(target=join)
    device.start()
    result = firmware.result("measure_power_change", duration="0.6s")
    device.join()
    assert result["passed"] is None and "`ready`" in result["other_checks"][0]["summary"]
    assert not pins(firmware.bench.project) and len(firmware.bench.project.store.sessions()) == 1


def test_a_log_line_after_the_flash_makes_it_ready_and_none_is_an_error(firmware):
    firmware.configure(device='ready = "log: joined"\nready_timeout_s = 0.5')
    assert "was never met" in firmware.run("measure_power_change")["summary"]
    firmware.configure(device='ready = "log: joined"')

    def join():
        until(
            lambda: any(
                job.state == "running" and "waiting for" in job.step
                for job in all_jobs(firmware.bench.project)
            )
        )
        note_event(firmware.bench.project, "Joined the network", "log")

    device = threading.Thread(target=join)
    device.start()
    assert firmware.result("measure_power_change")["passed"] is True
    device.join()


def test_a_cycle_sets_the_least_length_and_repeats_are_taken(firmware):
    result = firmware.configure(device="cycle_s = 0.25").result("measure_power_change", repeats=2)
    assert [firmware.bench.session(each).duration_s for each in result["sessions"]] == approx(
        [0.8, 0.8], abs=0.02
    )


def test_an_unsure_check_measures_again(firmware):
    firmware.configure(rest='[check]\nmin_effect = "0.1 mA"')
    assert len(firmware.result("measure_power_change")["sessions"]) == 1
    firmware.write({"main.ma": 10.15})
    result = firmware.result("measure_power_change")
    assert (result["passed"], len(result["sessions"])) == (False, 3)


def test_a_limited_time_is_shared_among_the_runs(firmware):
    firmware.configure(rest='[check]\nmin_effect = "0.1 mA"').result("measure_power_change")
    firmware.write({"main.ma": 10.15})
    result = firmware.result("measure_power_change", duration="7s")
    lengths_s = [firmware.bench.session(each).duration_s for each in result["sessions"]]
    assert sum(lengths_s) <= 7.01 and result["passed"] is (False if len(lengths_s) == 3 else None)


def test_start_up_is_recorded_from_power_on(firmware):
    boot = "startup_s = 1\nstartup_current_a = 0.1\n"
    firmware.configure(meter=SUPPLY + boot, rest='[[budgets]]\nstartup_charge = "50 mC"', flashes=False)
    assert firmware.bench.call("measure_power_change", from_power_on=True)["status"] == "denied"
    (budget,) = firmware.result("measure_power_change", from_power_on=True, duration="5.5s", repeats=1)[
        "budgets"
    ]
    assert (budget["passed"], budget["value"]) == (False, approx(0.11, rel=0.05))
