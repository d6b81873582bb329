"""A commit is cleared, or credited with a run, only if the commands were seen to use its checkout."""

import json
import os
import re
import sys
import time
from unittest.mock import patch

import pytest
from support.firmware import inline_jobs

from ampdiff.core.errors import AmpdiffError
from ampdiff.lab import reads
from ampdiff.lab.builds import Builds
from ampdiff.lab.device import Device
from ampdiff.lab.hook import install_hook, run_hook
from ampdiff.lab.jobs import Job
from ampdiff.lab.plans import Plan
from ampdiff.lab.worktree import separate_checkout
from ampdiff.project.checkout.provenance import board_state
from ampdiff.text.notes import say

# Like many real builds, it asks git for a version and puts the time in its image.
PRELUDE = """
import os, pathlib, subprocess, time
here, own = pathlib.Path(), pathlib.Path(os.environ["AMPDIFF_PROJECT"])
def build(*sources, notes=""):
    subprocess.run(["git", "describe", "--always", "--dirty"], check=True)
    (here / "Makefile").read_text()
    (here / "image.bin").write_text("".join(map(pathlib.Path.read_text, sources)) + str(time.time_ns()))
    (here / "image.d").write_text(notes)
"""
BUILDS_HERE = "build(here / 'main.c', here / 'radio.c')"
BUILDS_OWN = "build(own / 'main.c', own / 'radio.c')"
BUILDS_BOTH = "build(here / 'main.c', own / 'radio.c')"
NAMES_OWN = "build(here / 'main.c', notes=str(own / 'radio.c'))"
FLASHES_HERE = "(here / 'image.bin').read_text()"
FLASHES_OWN = "(here / 'image.d').read_text(); (own / 'image.bin').read_text()"
IMAGE = 'image = "image.bin"'


@pytest.fixture
def firmware(firmware):
    if not reads.records_reads(firmware.outside):
        pytest.skip("this file system does not record reads")
    firmware.first = firmware.commit("Add sources", {"main.c": 1, "radio.c": 1, "Makefile": 1})
    firmware.write({"image.bin": "the user's"})
    return firmware


def configure(firmware, build, flash, more=""):
    steps = {key: code for key, code in {"build": build, "flash": flash}.items() if code}
    keys = [
        f"{key} = {json.dumps([sys.executable, '-IS', '-c', PRELUDE + code])}" for key, code in steps.items()
    ]
    return firmware.configure(device="\n".join([*keys, more]), flashes=False).bench.project


def clear(firmware, project, changed):
    """Ask for an all-clear, as a bisect does whose ends drew the same. Gives its warnings."""
    bad = firmware.commit("Change", dict.fromkeys(changed, 2))
    job = Job(folder=project.make_data_folder() / "job", plan=Plan(kind="bisect", title=""), device={})
    device = Device(project, job, project.config.settings.device)
    with separate_checkout(project, device.settings, firmware.first) as device.worktree:
        Builds(device, device.worktree, firmware.first, bad).require_all_measured()
    return job.warnings


@pytest.mark.parametrize(
    ("build", "flash", "more", "changed", "words"),
    [
        (BUILDS_OWN, FLASHES_HERE, IMAGE, ["main.c", "Makefile"], "`build` read no source file"),
        (BUILDS_HERE, FLASHES_OWN, IMAGE, ["main.c"], "`flash` did not read the image.bin"),
        (BUILDS_HERE, FLASHES_OWN, "", ["main.c"], "`flash` did not read the image"),
        (BUILDS_BOTH, FLASHES_HERE, "", ["radio.c"], r"no file that differs between them \(radio.c\)"),
        (None, BUILDS_OWN, "", ["main.c"], "`flash` read no source file"),
    ],
    ids=["build", "flash", "flash with no image", "part of the build", "flash that builds"],
)
def test_a_path_that_a_script_puts_together_clears_nobody(firmware, build, flash, more, changed, words):
    with pytest.raises(AmpdiffError, match=words) as refusal:
        clear(firmware, configure(firmware, build, flash, more), changed)
    assert refusal.value.code == "checkout_unused"


def test_an_all_clear_names_the_changed_code_that_nothing_read(firmware):
    project = configure(firmware, BUILDS_HERE, FLASHES_HERE)
    (warning,) = clear(firmware, project, ["main.c", "other_board.c", "README.md"])
    assert warning.startswith("No command read other_board.c,")


def test_a_flash_that_copies_a_file_of_the_commit_is_cleared_where_only_notes_changed(firmware):
    firmware.first = firmware.commit("Add a board", {"board.json": 1})
    flash = json.dumps([sys.executable, "-IS", "-c", "import sys; open(sys.argv[1]).read()", "board.json"])
    project = firmware.configure(device=f"flash = {flash}", flashes=False).bench.project
    assert clear(firmware, project, ["README.md"]) == []


def test_a_flash_may_take_the_image_joined_to_a_boot_loader(firmware):
    build = f"{BUILDS_HERE}; (here / 'merged.hex').write_text('both')"
    project = configure(firmware, build, "(here / 'merged.hex').read_text()", IMAGE)
    assert clear(firmware, project, ["main.c"]) == []


def test_where_reads_leave_no_trace_the_user_can_vouch_for_the_commands(firmware, monkeypatch):
    # Linux then keeps this time, as a mount with `noatime` keeps any.
    monkeypatch.setattr(reads, "_set_back", lambda file: os.utime(file, (time.time() + 60, 1e9)))
    if reads.records_reads(firmware.outside):
        pytest.skip("this file system records every read")
    project = configure(firmware, BUILDS_HERE, FLASHES_HERE, IMAGE)
    install_hook(project, lambda question: True)
    (firmware.folder / ".git/hooks/post-commit").unlink()
    with inline_jobs():
        firmware.finish(run_hook(project, firmware.first).job)
    assert project.store.sessions()[0].manifest.provenance["verified"] is False
    with pytest.raises(AmpdiffError, match="does not record reads") as refusal:
        clear(firmware, project, ["radio.c"])
    (advised,) = re.findall("`(.+?)`", refusal.value.hint)
    project = configure(firmware, BUILDS_HERE, FLASHES_HERE, f"{IMAGE}\n{advised}")
    assert clear(firmware, project, ["main.c"]) == []


def test_the_hook_credits_no_commit_with_other_code_and_says_so_at_the_next(firmware):
    project = configure(firmware, NAMES_OWN, FLASHES_HERE)
    install_hook(project, lambda question: True)
    with inline_jobs():
        job = run_hook(project, firmware.first).job
    error = firmware.finish(job)["data"]["error"]
    assert "image.d was built from your own radio.c" in error["message"]
    assert (project.store.sessions(), board_state(project).firmware) == ([], None)
    with patch("ampdiff.lab.control.spawn_detached"):
        assert job in say(run_hook(project, firmware.first).remarks[-1])


def test_a_read_is_seen_of_a_file_whose_times_only_its_owner_may_set(firmware, monkeypatch):
    image, utime, read = firmware.folder / "image.bin", os.utime, set()

    def refuse_for_image(path, **times):
        if path == image:
            raise PermissionError
        utime(path, **times)

    image.read_bytes()
    monkeypatch.setattr(os, "utime", refuse_for_image)
    with reads.noting_reads([image, firmware.folder / "main.c"], read):
        assert image.read_bytes() == b"the user's"
    assert read == {image}


def test_what_a_build_changed_does_not_reach_the_next_commit(firmware):
    project = configure(firmware, BUILDS_HERE, FLASHES_HERE)
    bad = firmware.commit("Change", {"main.c": 2})
    with separate_checkout(project, project.config.settings.device, firmware.first) as worktree:
        worktree.switch(firmware.first)
        firmware.write({"main.c": "patched", "radio.c": "patched"}, worktree.folder)
        worktree.switch(bad)
        assert [(worktree.folder / name).read_bytes() for name in ("main.c", "radio.c")] == [b"2", b"1"]
