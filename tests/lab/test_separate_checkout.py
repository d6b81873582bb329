"""Each commit of a bisect is built from its own sources, or the bisect says that it was not."""

import json
import sys
from contextlib import nullcontext
from pathlib import Path

import pytest

from ampdiff.core.errors import AmpdiffError, InputError
from ampdiff.lab.builds import Builds
from ampdiff.lab.device import Device
from ampdiff.lab.jobs import Job
from ampdiff.lab.plans import Plan, plan_bisect, question
from ampdiff.lab.relocation import relocate
from ampdiff.lab.worktree import separate_checkout

IN_USERS_FOLDER = "import os; os.chdir(os.environ['AMPDIFF_PROJECT']); "
COPIES_SOURCE = "open('image.bin', 'w').write(open('main.ma').read())"
STAMPS_USERS_SOURCE = (
    "import os; source = os.path.join(os.environ['AMPDIFF_PROJECT'], 'main.ma');"
    " open('image.bin', 'w').write(source + os.urandom(8).hex())"
)


def python(code, *arguments):
    return [sys.executable, "-I", "-S", "-c", code, *map(str, arguments)]


def summing(folder):
    """The tests' usual build, of the sources in `folder`."""
    total = "sum(float(path.read_text()) for path in Path(sys.argv[1]).glob('*.ma')) / 1000"
    return python(f"import sys; from pathlib import Path; Path('image.bin').write_text(str({total}))", folder)


def configure(firmware, build, more=""):
    keys = f"build = {json.dumps(build)}\nflash = {firmware.command('flash')}\n{more}"
    return firmware.configure(device=keys, flashes=False)


def bisect(firmware):
    return firmware.run("bisect_power_regression", good=firmware.first, bad="HEAD")["data"]


def checkout(firmware):
    project = firmware.bench.project
    return separate_checkout(project, project.config.settings.device, firmware.first)


def test_a_full_path_a_generated_file_and_a_secret_do_not_hide_the_commit(firmware):
    firmware.first = firmware.commit(
        "Add defaults", {"defaults": 1, ".gitignore": "image.bin\nampdiff.toml\nconfig.ma\nsecret.ma\n"}
    )
    culprit = firmware.commit("Raise a default", {"defaults": 3})
    firmware.write({"secret.ma": 5})
    generate = python(
        "import os, shutil; assert os.path.basename(os.getcwd()) == os.environ['SKETCH'];"
        " os.path.exists('config.ma') or shutil.copy('defaults', 'config.ma')"
    )
    more = f'copy = ["secret.ma"]\nenv = {{ SKETCH = "{firmware.folder.name}" }}\nimage = "image.bin"'
    configure(firmware, [generate, summing(firmware.folder)], more)

    project = firmware.bench.project
    asked = question(project, plan_bisect(project, firmware.first, "HEAD", None, None)).splitlines()
    assert [line.split(":")[0].strip() for line in asked[1:-1]] == ["build", "build", "flash", "env", "copy"]
    found = bisect(firmware)["result"]
    assert found["first_bad_commit"] == culprit
    assert {round(run["mean_current_a"] * 1000) for run in found["measured"]} == {16, 18}


def test_identical_images_are_an_error_and_leave_no_runs(firmware):
    firmware.commit("Regress", {"main.ma": 12})
    configure(firmware, python("open('image.bin', 'w').write('0.012')"), 'image = "image.bin"')
    assert bisect(firmware)["error"]["code"] == "same_image"
    assert firmware.bench.ok("list_power_sessions")["sessions"] == []


@pytest.mark.parametrize(
    ("build", "change", "code", "words"),
    [
        ("open('image.bin', 'w')", {}, "same_image", "the same files"),
        (IN_USERS_FOLDER + "open('image.bin', 'w')", {}, "same_image", "wrote no file"),
        (COPIES_SOURCE, {"modules.yml": "manifest:\n"}, "manifest_changed", "modules.yml"),
        (STAMPS_USERS_SOURCE, {}, "same_image", "image.bin names your own main.ma"),
    ],
)
def test_ends_that_draw_the_same_are_cleared_only_if_they_differed(firmware, build, change, code, words):
    bad = firmware.commit("Change", {"main.ma": 11} | change)
    project = configure(firmware, python(build)).bench.project
    job = Job(folder=project.make_data_folder() / "job", plan=Plan(kind="bisect", title=""), device={})
    device = Device(project, job, project.config.settings.device)
    with checkout(firmware) as device.worktree, pytest.raises(AmpdiffError, match=words) as refusal:
        Builds(device, device.worktree, firmware.first, bad).require_all_measured()
    assert refusal.value.code == code


@pytest.mark.parametrize(
    ("rest", "is_refused"), [("", True), ("/", True), ("/.venv/bin", False), ("-tools", False)]
)
def test_a_script_that_goes_to_the_users_own_folder_clears_nobody(firmware, rest, is_refused):
    bad = firmware.commit("Change", {"main.ma": 11})
    script = firmware.outside / "flash.py"
    script.write_text(
        f"import os; os.chdir({firmware.folder.resolve().as_posix() + rest!r})", encoding="utf-8"
    )
    keys = {"build": python(COPIES_SOURCE), "flash": [sys.executable, str(script)], "image": "image.bin"}
    keys["verify_checkout"] = False
    device_keys = "".join(f"{key} = {json.dumps(value)}\n" for key, value in keys.items())
    project = firmware.configure(device=device_keys, flashes=False).bench.project
    job = Job(folder=project.make_data_folder() / "job", plan=Plan(kind="bisect", title=""), device={})
    device = Device(project, job, project.config.settings.device)
    refusal = pytest.raises(AmpdiffError, match=r"flash\.py names your own folder")
    with checkout(firmware) as device.worktree, refusal if is_refused else nullcontext():
        Builds(device, device.worktree, firmware.first, bad).require_all_measured()


def test_west_update_gets_a_workspace_of_its_own(firmware, monkeypatch):
    workspace, name = firmware.outside.resolve(), firmware.folder.name
    (workspace / ".west").mkdir()
    (workspace / ".west/config").write_text(f"[manifest]\npath = {name}\n", encoding="utf-8")
    monkeypatch.setenv("ZEPHYR_BASE", str(workspace / "zephyr"))
    with checkout(configure(firmware, [["west", "update"], ["west", "build"]])) as worktree:
        worktree.switch(firmware.first)
        mirror = worktree.folder.parent
        settings = (mirror / ".west/config").read_text(encoding="utf-8").splitlines()
        assert {f"path = {name}", f"path-cache = {workspace.as_posix()}"} < set(settings)
        assert (mirror / name / "main.ma").exists()
        assert worktree.variables() == {"ZEPHYR_BASE": str(mirror / "zephyr")}
    assert not mirror.exists()


def test_sources_and_products_move_to_the_checkout_and_tools_stay(firmware):
    firmware.first = firmware.commit("Add a script", {"old.py": ""})
    head = firmware.commit("Add more", {"new.py": "", "new.c": ""})
    firmware.configure(device='image = "out/app.hex"').write({"key.pem": ""})
    names = ["", "main.ma", "new.c", "old.py", "out", "new.py", "key.pem", ".ampdiff/port", "../tool.py"]
    with checkout(firmware) as worktree:
        for commit in (firmware.first, head):
            worktree.switch(commit)
            paths = {name: str(firmware.folder / name) for name in names}
            assert [name for name, path in paths.items() if worktree.relocated(path) != path] == names[:5]


@pytest.mark.parametrize(
    ("written", "moved"),
    [
        ("TOP", "NEW"),
        ("-STOP", "-SNEW"),
        ("--source=TOP/app", "--source=NEW/app"),
        ('cd "TOP" && make -f TOP/Makefile', 'cd "NEW" && make -f NEW/Makefile'),
        ("TOP-tools/gcc", "TOP-tools/gcc"),
        ("/mntTOP/app", "/mntTOP/app"),
    ],
)
def test_paths_are_found_inside_arguments(tmp_path, written, moved):
    top, new = tmp_path.resolve() / "my firmware", Path("/new")
    found = relocate(written.replace("TOP", top.as_posix()), top, new, lambda inner: True)
    assert found == moved.replace("TOP", top.as_posix()).replace("NEW", "/new")


@pytest.mark.parametrize("name", ["../secret", "/etc/hostname", "C:/secret", "a\\..\\..\\secret", ".", ""])
def test_copy_names_only_what_is_in_the_project(bench, name):
    with pytest.raises(InputError, match=r"device\.copy\.0: give a path inside the project"):
        _ = bench.configure(f"[device]\ncopy = {json.dumps([name])}").project.config


@pytest.mark.parametrize("build", ["[]", "[[]]", '[["make"], "all"]', '["make", 1]'])
def test_a_misshapen_command_is_explained(bench, build):
    with pytest.raises(InputError, match=r"device\.build: write one command as"):
        _ = bench.configure(f"[device]\nbuild = {build}").project.config


@pytest.mark.skipif(sys.platform == "win32", reason="links need a privilege")
def test_copy_follows_no_link_out_of_the_project_or_the_checkout(firmware):
    keys, elsewhere = firmware.folder / "keys", firmware.outside / "elsewhere"
    elsewhere.mkdir()
    keys.symlink_to(elsewhere)
    linked = firmware.commit("Link the keys")
    keys.unlink()
    keys.mkdir()
    (keys / "wifi.h").touch()
    firmware.configure(device='copy = ["keys"]')
    with checkout(firmware) as worktree, pytest.raises(AmpdiffError, match="out of the project"):
        worktree.switch(linked)
    assert list(elsewhere.iterdir()) == []

    (keys / "more.h").symlink_to(firmware.outside / "tool.py")
    answer = firmware.bench.call(
        "bisect_power_regression", good=firmware.first, bad="HEAD", approve=lambda *_: True
    )
    assert (answer["error"]["code"], firmware.journal) == ("outside_project", [])


def test_trust_in_an_alert_command_covers_its_variables(bench):
    text = '[device]\non_alert = ["notify"]\nenv = { PATH = "bin" }\ncopy = ["a.h"]'
    (grant,) = bench.configure(text).project.grants()
    assert grant.keys == {"on_alert": ["notify"], "env": {"PATH": "bin"}, "copy": ["a.h"]}
