"""Everyday slips cost nothing, and failures are not passed off as success."""

import json
import sys

import pytest
from support.bench import STEADY, Workbench, is_alive, until
from support.http_meter import HttpMeter
from support.pty_device import LineDevice
from support.stored import store_board

import ampdiff
from ampdiff.core.errors import DeniedError


def test_a_capture_is_not_written_over_unasked(bench):
    store_board(bench.configure(STEADY).project, "one", duration_s=1)
    (capture := bench.folder / "capture.csv").write_text("precious")
    for command in ("export one -o", "report one --markdown -o", "check one --junit"):
        assert bench.json(*command.split(), capture)["error"]["code"] == "file_exists"
    with pytest.raises(DeniedError, match="overwrite=True"):
        ampdiff.Bench(bench.config).export("one", capture)
    assert capture.read_text() == "precious"
    ampdiff.Bench(bench.config).export("one", capture, overwrite=True)
    assert "current_a" in capture.read_text()


def test_install_leaves_another_projects_entry(bench, tmp_path, home):
    (folder := tmp_path / "other").mkdir()
    other = Workbench(folder).configure(STEADY)
    other.json("install", "cursor", "--user")
    assert bench.configure(STEADY).json("install", "cursor", "--user")["error"]["code"] == "entry_exists"
    entry = json.loads((home / ".cursor/mcp.json").read_bytes())["mcpServers"]["ampdiff"]
    assert str(other.config.resolve()) in entry["args"]
    other.config.unlink()
    assert bench.json("install", "cursor", "--user")["data"]["changed"] is True


@pytest.mark.skipif(sys.platform == "win32", reason="renames a folder that is in use")
def test_release_finds_the_recorder_of_a_renamed_project(bench, tmp_path):
    bench.configure(STEADY).ok("read_power_now")
    recorder = bench.pid()
    renamed = Workbench(bench.folder.rename(tmp_path / "renamed"))
    assert renamed.json("release")["data"]["released"] == ["main"]
    until(lambda: not is_alive(recorder))


def test_an_absurd_reply_is_no_reading(bench):
    with HttpMeter(current_a=9e17, voltage_v=1.0) as meter:
        bench.configure(f'[meters.main]\ndriver = "http"\nprofile = "realtime"\nurl = "{meter.url}"\n')
        answer = until(
            lambda: "cannot be a measurement" in (got := bench.call("read_power_now"))["summary"] and got
        )
    assert answer["data"]["readings"][0]["current_a"] is None


def test_an_absurd_sample_in_a_stream_is_a_gap(bench, tmp_path):
    with LineDevice(tmp_path / "port", b"0.002 A\n" * 9 + b"9e17 A\n") as sketch:
        bench.configure(f"[meters.main]\ndriver='serial-lines'\nport='{sketch.port}'")
        session = bench.ok("start_power_logging")["session"]
        bench.wait_logged(session, 1)
        bench.ok("stop_power_logging")
    assert bench.session(session).streams["main"].stats("current_a").mean == pytest.approx(0.002)
