"""A session is credited to the code that was on the board."""

import pytest
from support.answers import said

from ampdiff.project.checkout import git
from ampdiff.project.checkout.provenance import (
    checkout_state,
    firmware_caveats,
    provenance,
    update_board_state,
)
from ampdiff.project.checkout.untracked import untracked_sources

SOURCES = {
    "src/leak.c": "int on;",
    "src/CMakeLists.txt": "add_library(leak leak.c)",
    "partitions.csv": "nvs, data, nvs",
    "board.json": '{"sleep": false}',
    "boards/tag.overlay": "",
    "Kconfig": "config LEAK",
}
OTHERS = {
    **dict.fromkeys(["run.csv", "plots/run.svg", "report.html", "check.md", "run.jsonl", "app.hex"], "1"),
    **dict.fromkeys([".mcp.json", ".pio/a.c", "build/gen.h", "out/gen.h", "out/CMakeCache.txt"], "1"),
    "run.parquet": "PAR1\0",
    "answer.json": '{"status": "ok"}',
    "being-written.json": "",
    "junit.xml": '<?xml version="1.0"?>\n<testsuites>',
    "secrets.h": "1",
}


def add(firmware, files):
    for name in files:
        (firmware.folder / name).parent.mkdir(parents=True, exist_ok=True)
    firmware.write(files)


def test_untracked_sources_count_and_exports_do_not(firmware):
    add(firmware, OTHERS)
    assert checkout_state(firmware.folder, ["secrets.h"])["dirty"] is False
    add(firmware, SOURCES)
    assert untracked_sources(firmware.folder, ["secrets.h"], 60) == sorted(SOURCES)


def test_a_new_file_that_is_then_committed_is_that_commit_and_looking_writes_nothing(firmware):
    def repository():
        return {path: path.read_bytes() for path in (firmware.folder / ".git").rglob("*") if path.is_file()}

    add(firmware, SOURCES | {"main.ma": 11})
    before = repository()
    state = checkout_state(firmware.folder)
    assert (state["dirty"], repository()) == (True, before)
    assert state["changes"] == git.committed_changes(firmware.folder, firmware.first, firmware.commit("Add"))


@pytest.mark.parametrize("just_flashed", [False, True])
def test_firmware_is_unverified_once_head_has_moved(firmware, just_flashed):
    project = firmware.configure().bench.project
    update_board_state(project, firmware=checkout_state(firmware.folder))
    assert provenance(project)["verified"] is True
    firmware.commit("Later")
    known = provenance(project, just_flashed=just_flashed)
    assert (known["commit"], known["verified"]) == (firmware.first, just_flashed)
    assert ("HEAD has moved" in said(firmware_caveats(known))) is not just_flashed
