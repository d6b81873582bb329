"""How the operator's commands are found, started, read and ended. `.ci/windows` runs these too."""

import sys

import pytest

from ampdiff.project.checkout.commands import CommandError, run_command, why_it_cannot_start


def run(folder, *command, **options):
    options = {"timeout_s": 60} | options
    return run_command(command, folder=folder, project_root=folder, log=folder / "log", **options)


def shell_script(folder, name):
    """It prints the variable BOARD."""
    folder.mkdir(exist_ok=True)
    if sys.platform == "win32":
        (folder / f"{name}.cmd").write_text("@echo %BOARD%\n")
    else:
        (folder / name).write_text("#!/bin/sh\necho $BOARD\n")
        (folder / name).chmod(0o755)


def test_a_program_is_found_on_the_path_that_its_variables_give(tmp_path):
    shell_script(tmp_path / "tools", "mytool")
    env = {"PATH": str(tmp_path / "tools"), "BOARD": "nrf52dk"}

    assert why_it_cannot_start(["mytool"], folder=tmp_path, env=env) is None
    assert run(tmp_path, "mytool", env=env).strip() == "nrf52dk"

    cause = why_it_cannot_start(["mytool"], folder=tmp_path)
    with pytest.raises(CommandError, match=f"could not be started: {cause}"):
        run(tmp_path, "mytool")
