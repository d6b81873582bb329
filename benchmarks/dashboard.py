"""The dashboard's time to serve any zoom of a long 100 kS/s session, and what open pages cost a recorder."""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import httpx2
import numpy as np
import psutil
from playwright.sync_api import sync_playwright
from recorder import RATE_HZ, record

from ampdiff import Bench
from ampdiff.project.project import Project

POINTS = 1500
PAGES = 3


@contextmanager
def dashboard(folder):
    """Yields a client of the real command, and its process."""
    command = [sys.executable, "-m", "ampdiff", "--json", "dashboard", "--port", "0"]
    environment = os.environ | {"AMPDIFF_TOKEN": ""}
    with subprocess.Popen(command, cwd=folder, env=environment, stdout=subprocess.PIPE) as process:
        try:
            served = json.loads(process.stdout.readline())["data"]
            headers = {"Authorization": f"Bearer {served['token']}"}
            with httpx2.Client(
                base_url=served["url"], headers=headers, timeout=600, trust_env=False
            ) as client:
                yield client, psutil.Process(process.pid)
        finally:
            process.kill()


def zoom(client, server, session, length_s, rng):
    """Wall and server CPU milliseconds for one window, and whether it came with its activities."""
    start_s = rng.uniform(0, session.duration_s - length_s)
    window = {"start_s": start_s, "end_s": start_s + length_s, "points": POINTS}
    began, cpu = time.perf_counter(), sum(server.cpu_times()[:2])
    answer = client.get(f"/api/sessions/{session.id}/main/trace", params=window)
    spent = (time.perf_counter() - began) * 1000, (sum(server.cpu_times()[:2]) - cpu) * 1000
    trace = answer.json()["data"]
    assert len(trace["mean"]) >= 0.45 * min(POINTS, length_s * RATE_HZ)
    return *spent, trace["lanes"] is not None


def parquet_ms(session, seconds):
    """The peer: pyarrow reading the lowest and highest of that many seconds of samples."""
    import pyarrow.compute as pc
    import pyarrow.parquet as pq

    began, rows = time.perf_counter(), 0
    for path in sorted(session.folder.glob("main/*.parquet")):
        if rows < seconds * RATE_HZ:
            column = pq.read_table(path, columns=["current_a"])["current_a"]
            pc.min_max(column)
            rows += len(column)
    return (time.perf_counter() - began) * 1000


def time_zooms(folder):
    session, rng = Project(folder / "ampdiff.toml").store.sessions()[0], np.random.default_rng(0)
    lengths = np.geomspace(1e-4, session.duration_s, 120)
    with dashboard(folder) as (client, server):
        client.get(f"/api/sessions/{session.id}")
        early = []
        while not (timed := zoom(client, server, session, rng.choice(lengths), rng))[2]:
            early.append(timed[0])
            time.sleep(0.2)
        wall, cpu, _ = np.transpose([zoom(client, server, session, length_s, rng) for length_s in lengths])
    print(f"{len(lengths)} zooms of {session.duration_s / 3600:.3g} h at 100 kS/s, from 10 samples to all:")
    print(f"  wall: median {np.median(wall):.0f} ms, worst {wall.max():.0f} ms (target: 200)")
    print(
        f"  server CPU: median {np.median(cpu):.0f} ms, worst {cpu.max():.0f} ms at {lengths[cpu.argmax()]:.3g} s"
    )
    print(
        f"  {len(early)} while the first analysis ran: median {np.median(early):.0f} ms, worst {max(early):.0f} ms"
    )
    peer, ours = parquet_ms(session, 600), wall[np.abs(lengths - 600).argmin()]
    print(
        f"  ten minutes: {ours:.0f} ms; pyarrow over the samples: {peer:.0f} ms, {peer / ours:.0f} times ours"
    )


def log(bench, seconds, open_pages=lambda session: None):
    """Samples lost, and the recorder's share of a core."""
    session = bench.start(duration=seconds).data["session"]
    recorder = psutil.Process(bench.meters().data["meters"][0]["pid"])
    began, cpu = time.monotonic(), sum(recorder.cpu_times()[:2])
    open_pages(session)
    time.sleep(max(began + seconds + 1 - time.monotonic(), 0))
    share = (sum(recorder.cpu_times()[:2]) - cpu) / (time.monotonic() - began)
    lost = seconds * RATE_HZ - bench.stop(session).data["samples"]
    return f"{lost} of {seconds * RATE_HZ:,} samples lost, recorder at {share:.1%} of a core"


def cost_to_recorder(folder, seconds):
    (folder / "ampdiff.toml").write_text(
        f'[meters.main]\ndriver = "sim"\nrate_hz = {RATE_HZ}\n', encoding="utf-8"
    )
    bench = Bench(folder / "ampdiff.toml")
    try:
        print(f"No page: {log(bench, seconds)}")
        with dashboard(folder) as (client, _), sync_playwright() as playwright:
            context = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_context()
            url = str(client.base_url).rstrip("/")
            context.request.post(f"{url}/login", headers={"Authorization": client.headers["Authorization"]})
            pages = [context.new_page() for _ in range(PAGES)]

            def open_pages(session):
                for page, path in zip(pages, ("live", "live?window=600", f"sessions/{session}"), strict=True):
                    page.goto(f"{url}/#/{path}")
                    page.wait_for_selector("canvas", timeout=120_000)

            print(f"{PAGES} pages open: {log(bench, seconds, open_pages)} (target: none lost)")
    finally:
        bench.release(force=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--full", action="store_true", help="eight hours in place of half an hour")
    parser.add_argument("--project", type=Path, help="zoom the session that `recorder.py --keep` left here")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as long, tempfile.TemporaryDirectory() as live:
        os.environ["HOME"] = live
        cost_to_recorder(Path(live), 120 if options.full else 20)
        if options.project is None:
            record(Path(long), 8 * 3600 if options.full else 1800)
        time_zooms(options.project or Path(long))


if __name__ == "__main__":
    main()
