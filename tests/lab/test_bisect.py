"""Bisect and the git hook, by the real path: worktree, build, flash and measure."""

import json
import sys

import pytest
from support.bench import until

from ampdiff.core.errors import DeniedError
from ampdiff.lab.hook import install_hook, remove_hook
from ampdiff.lab.jobs import all_jobs


def users_state(firmware):
    files = {name: (firmware.folder / name).read_bytes() for name in (".git/index", ".git/config", "main.ma")}
    listings = [firmware.git(*words.split()) for words in ("stash list", "worktree list", "reflog", "branch")]
    return files, listings


def test_it_finds_a_submodule_bump_past_a_broken_build_and_leaves_the_checkout_alone(firmware):
    library = firmware.outside / "library"
    firmware.git("init", "-q", library)
    firmware.commit("Start", {"driver.ma": 1}, folder=library)
    firmware.git("submodule", "add", "-q", library, "vendor")
    # An old configuration is not the operator's, and must not be obeyed.
    firmware.write({"ampdiff.toml": '[device]\nbuild = ["false"]'})
    firmware.git("add", "--force", "ampdiff.toml")
    good = firmware.commit("Add the library")
    firmware.commit("Harmless")
    broken = firmware.commit("Break the build", {"main.ma": "oops"})
    firmware.commit("Mend the build", {"main.ma": 10})
    firmware.commit("Never pushed", {"driver.ma": 3}, folder=firmware.folder / "vendor")
    culprit = firmware.commit("Update the library")
    firmware.write({"main.ma": 99})
    firmware.git("stash", "-q")
    firmware.configure().write({"main.ma": 20})
    firmware.git("add", "main.ma")
    before = users_state(firmware)

    answer = firmware.bench.json("bisect", good, "HEAD", "--yes")
    found = answer["data"]
    assert (found["first_bad_commit"], found["files"], found["cause"]) == (culprit, ["vendor"], "level"), (
        answer
    )
    assert found["skipped"] == [broken]
    assert "Update the library" in answer["summary"]
    assert users_state(firmware) == before
    assert firmware.milliamps == 23
    assert not (firmware.folder / ".ampdiff/checkout").exists()
    firmware.commit("Go on")
    assert "not on HEAD" in firmware.bench.json("baseline", "last")["data"]["warnings"][0]


def test_a_cancel_lets_the_flash_finish_and_says_what_is_on_the_board(firmware):
    firmware.commit("Break the build", {"main.ma": "oops"})
    bad = firmware.commit("Mend it, badly", {"main.ma": 12})
    hold = firmware.configure().flag("hold-flash")
    job = firmware.bench.ok("bisect_power_regression", good=firmware.first, bad="HEAD")["job"]
    until(lambda: "flash" in firmware.journal)
    firmware.job(job).cancel_request.touch()
    hold.unlink()
    cancelled = firmware.finish(job)["data"]
    assert (cancelled["state"], firmware.milliamps) == ("cancelled", 10)
    assert f"The board holds {firmware.first[:7]}" in cancelled["warnings"][0]
    assert len(firmware.git("worktree", "list").splitlines()) == 1

    firmware.configure(flashes=False)
    assert firmware.bench.call("resume_job", job=job)["error"]["code"] == "no_flash"
    found = firmware.configure().result("resume_job", job=job)
    assert (found["first_bad_commit"], found["range"]) == (None, [firmware.git("rev-parse", "HEAD~"), bad])


@pytest.mark.parametrize(
    "ref", ["--output=stolen", "-h", "^HEAD", "HEAD..HEAD", "nothing", "HEAD:main.ma", "", "a\0b"]
)
def test_a_ref_is_only_ever_a_commit(firmware, ref):
    answer = firmware.configure().bench.call(
        "bisect_power_regression", good=ref, bad="HEAD", approve=lambda *_: True
    )
    assert answer["error"]["code"] == "unknown_commit"
    assert not (firmware.folder / "stolen").exists()


def test_a_repository_that_git_refuses_is_not_blamed_on_the_ref(firmware):
    firmware.configure().write({".git/config": "[broken"})
    answer = firmware.bench.call("get_recent_commits")
    assert (answer["error"]["code"], "config" in answer["summary"]) == ("git", True)


def test_a_script_that_old_commits_lack_is_explained(firmware):
    firmware.commit("Add the script", {"flash.py": ""})
    firmware.configure(device=f"flash = {json.dumps([sys.executable, 'flash.py'])}", flashes=False)
    answer = firmware.run("bisect_power_regression", good="HEAD~", bad="HEAD")
    assert answer["data"]["error"]["code"] == "unusable_commit"
    assert "give the full path" in answer["summary"]


def test_swapped_ends_are_refused_before_anything_runs(firmware):
    firmware.configure().commit("Later")
    answer = firmware.bench.call("bisect_power_regression", good="HEAD", bad="HEAD~", approve=lambda *_: True)
    assert "good commit first" in answer["error"]["hint"]


@pytest.mark.skipif(sys.platform == "win32", reason="the test's own hook needs an executable bit")
def test_the_hook_measures_each_commit_in_turn_alerts_once_and_keeps_the_users_hook(firmware):
    bench = firmware.configure(device=f"on_alert = {firmware.command('alert')}").bench
    hook, own = firmware.folder / ".git/hooks/post-commit", "#!/bin/sh\necho ran >> ../own-hook\n"
    hook.write_text(own, encoding="utf-8")
    hook.chmod(0o755)
    assert bench.run("hook", "install", "--yes").returncode == 0

    hold = firmware.flag("hold-build")
    firmware.commit("Fine")
    bad = firmware.commit("Regress", {"main.ma": 12})
    firmware.commit("Change nothing")
    firmware.write({"main.ma": "an edit in progress"})
    hold.unlink()
    until(lambda: [job.state for job in all_jobs(bench.project)] == ["done"] * 3, 150)
    assert [row["verdict"] for row in bench.ok("get_recent_commits")["commits"]] == [
        "same",
        "worse",
        None,
        None,
    ]
    assert [(alert["data"]["event"], alert["data"]["commit"]) for alert in firmware.alerts] == [
        ("regression", bad)
    ]

    firmware.configure(device="flash_timeout_s = 5").commit("The commands have changed")
    assert len(all_jobs(bench.project)) == 3
    assert (firmware.outside / "own-hook").read_text(encoding="utf-8") == "ran\n" * 4


@pytest.mark.parametrize(
    "own", [None, b"#!/usr/bin/env bash\nexit 0 # caf\xe9\n", b"#!/usr/bin/env python3\nprint()\n"]
)
def test_removing_the_hook_leaves_the_hooks_as_they_were(firmware, own):
    def contents():
        return {path.name: path.read_bytes() for path in hooks.iterdir()}

    project, hooks = firmware.configure().bench.project, firmware.folder / ".git/hooks"
    if own:
        (hooks / "post-commit").write_bytes(own)
    before = contents()
    with pytest.raises(DeniedError):
        install_hook(project, lambda question: False)
    assert contents() == before
    for _ in range(2):
        install_hook(project, lambda question: True)
    assert contents()["post-commit"].count(b"hook run") == 1
    remove_hook(project)
    assert contents() == before
