"""How the operator's commands are found, started and ended."""

import json
import os
import sys
from pathlib import Path

import psutil
import pytest
from support.bench import STEADY, is_alive, until
from support.systems import shell_script, windows_only

from ampdiff.project.checkout import commands
from ampdiff.project.checkout.commands import CommandError, run_command, why_it_cannot_start

PRINT_ARGUMENTS = "import json, sys; print(json.dumps(sys.argv[1:]))"
#: Its grandchild is an orphan, which no walk down the tree of processes finds.
LEAVE_ORPHAN = """
import os, pathlib, subprocess, sys, time
again = [sys.executable, "-S", __file__]
if sys.argv[1] == "child":
    subprocess.Popen([*again, "grandchild"])
elif sys.argv[1] == "grandchild":
    pathlib.Path("pid").write_text(str(os.getpid()))
    time.sleep(99)
else:
    subprocess.run([*again, "child"])
    time.sleep(float(sys.argv[1]))
"""


def run(folder, *command, **options):
    options = {"timeout_s": 60} | options
    return run_command(command, folder=folder, project_root=folder, log=folder / "log", **options)


def leave_orphan(folder, seconds, **options):
    (folder / "orphan.py").write_text(LEAVE_ORPHAN)
    run(folder, sys.executable, "-S", "orphan.py", seconds, **options)


def orphan(folder):
    return int(until(lambda: (folder / "pid").exists() and (folder / "pid").read_text()))


def test_a_program_is_found_on_the_path_that_its_variables_give(tmp_path):
    shell_script(tmp_path / "tools", "mytool", sh="echo $BOARD", cmd="echo %BOARD%")
    env = {"PATH": str(tmp_path / "tools"), "BOARD": "nrf52dk"}

    assert why_it_cannot_start(["mytool"], folder=tmp_path, env=env) is None
    assert run(tmp_path, "mytool", env=env).strip() == "nrf52dk"

    assert why_it_cannot_start(["mytool"], folder=tmp_path) == "there is no program 'mytool' on the PATH"
    with pytest.raises(CommandError, match="could not be started: there is no program 'mytool'"):
        run(tmp_path, "mytool")


def test_a_file_that_is_no_program_is_not_called_missing(tmp_path):
    (tmp_path / "flash.tcl").write_text("puts flashed")
    cause = why_it_cannot_start(["flash.tcl"], folder=tmp_path, env={"PATH": str(tmp_path)})
    assert "flash.tcl is not a program" in cause


@windows_only
@pytest.mark.parametrize("has_python", [True, False])
def test_a_python_script_on_the_path_runs_with_that_paths_python(tmp_path, has_python):
    (tmp_path / "tools").mkdir()
    (tmp_path / "tools/idf.py").write_text("import sys; print(sys.argv[1], sys.executable)")
    python = Path(sys._base_executable if has_python else sys.executable)
    folders = [tmp_path / "tools", python.parent] if has_python else [tmp_path / "tools"]

    printed = run(tmp_path, "idf.py", "build", env={"Path": os.pathsep.join(map(str, folders))})

    assert printed.strip() == f"build {python}"


@windows_only
def test_a_batch_file_gets_its_arguments_whole(tmp_path):
    shell_script(tmp_path / "my tools", "relay", sh="", cmd=f'"{sys.executable}" -c "{PRINT_ARGUMENTS}" %*')
    arguments = ["C:\\R&D\\", "two words", "a|b", "-DLEVEL=(2)"]

    assert json.loads(run(tmp_path, "my tools/relay", *arguments)) == arguments
    assert "cannot be given" in why_it_cannot_start(["my tools/relay", '"&calc'], folder=tmp_path)


@windows_only
def test_the_projects_own_script_runs_but_never_in_place_of_an_installed_one(tmp_path):
    shell_script(tmp_path, "flash", sh="", cmd="echo the project's")
    assert run(tmp_path, "flash").strip() == "the project's"

    shell_script(tmp_path / "tools", "flash", sh="", cmd="echo installed")
    assert run(tmp_path, "flash", env={"PATH": str(tmp_path / "tools")}).strip() == "installed"


def test_record_runs_a_script_from_the_path_and_starts_no_session_for_a_missing_one(bench, monkeypatch):
    bench.configure(STEADY)
    assert "no program 'mytool'" in bench.json("record", "--", "mytool")["error"]["message"]
    assert bench.ok("list_power_sessions")["sessions"] == []

    shell_script(bench.folder / "tools", "mytool", sh="exit 7", cmd="exit /b 7")
    monkeypatch.setenv("PATH", str(bench.folder / "tools"), prepend=os.pathsep)
    bench.ok("read_power_now")
    assert bench.run("record", "--", "mytool").returncode == 7


def test_a_cancelled_commands_orphans_end_too(tmp_path):
    def cancel():
        orphan(tmp_path)
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        leave_orphan(tmp_path, "99", meanwhile=cancel)
    until(lambda: not is_alive(orphan(tmp_path)))


def test_a_server_that_a_command_leaves_behind_lives_on(tmp_path):
    leave_orphan(tmp_path, "0")
    server = psutil.Process(orphan(tmp_path))
    assert is_alive(server.pid)
    server.kill()


def test_a_command_that_cannot_be_ended_is_reported_and_not_waited_for(tmp_path, monkeypatch):
    leaders = []
    end_group = commands.signal_group
    monkeypatch.setattr(commands, "signal_group", lambda leader, force: leaders.append(leader))
    monkeypatch.setattr(commands.supervisor, "GRACE_S", 0)
    monkeypatch.setattr(commands, "_DYING_S", 0)

    def cancel():
        raise KeyboardInterrupt

    with pytest.raises(CommandError, match="could not be ended") as caught:
        run(tmp_path, sys.executable, "-c", "import time; time.sleep(99)", meanwhile=cancel)
    end_group(leaders[0], force=True)
    assert f"process {leaders[0]}" in caught.value.message
