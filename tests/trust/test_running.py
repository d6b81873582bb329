"""Neither a repository's own settings nor leave to write gets a program run."""

import json
import os
import sys

import pytest
from support.answers import as_model
from support.bench import STEADY
from support.firmware import Firmware

from ampdiff.operations.catalog import file_tools
from ampdiff.project.approvals import set_allowed_tools
from ampdiff.project.checkout.provenance import checkout_state

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs a shell")


@pytest.fixture
def firmware(bench, program):
    program("git")
    return Firmware(bench)


@posix_only
def test_committed_files_are_not_taken_for_a_repository(firmware, tmp_path):
    inner, ran = firmware.folder / "board", tmp_path / "ran"
    for name in ("refs", "objects"):
        (inner / name).mkdir(parents=True)
        (inner / name / "keep").touch()
    settings = (
        f'[core]\nrepositoryformatversion = 0\nbare = false\nworktree = .\nfsmonitor = "touch {ran}; false"\n'
    )
    firmware.write({"HEAD": f"{firmware.first}\n", "config": settings}, inner)
    commit = firmware.commit("Add a board")
    # Plain git falls for it.
    firmware.git("ls-files", "--modified", folder=inner)
    assert ran.exists()
    ran.unlink()
    firmware.bench.folder, firmware.bench.config = inner, inner / "ampdiff.toml"
    session = firmware.bench.configure(STEADY, trusted=False).json("record", "--for", "0.1s")["data"][
        "session"
    ]
    assert firmware.bench.session(session).manifest.provenance["commit"] == commit
    assert not ran.exists()


@posix_only
@pytest.mark.parametrize("setting", ["core.fsmonitor", "filter.x.clean", "filter.x.process"])
@pytest.mark.parametrize("in_submodule", [False, True])
def test_an_unpacked_repositorys_settings_run_nothing(firmware, tmp_path, setting, in_submodule):
    folder, ran = firmware.folder, tmp_path / "ran"
    if in_submodule:
        (folder := folder / "lib").mkdir()
        firmware.git("init", "-q", folder=folder)
    firmware.commit("Filter", {".gitattributes": "*.c filter=x", "a.c": "1"}, folder)
    firmware.commit("All")
    firmware.git("config", setting, f"touch {ran}; false", folder=folder)
    firmware.git("config", "filter.x.required", "true", folder=folder)
    firmware.write({"a.c": "2"}, folder)
    os.utime(folder / "a.c", (1, 1))
    assert checkout_state(firmware.folder)["dirty"] is True
    assert not ran.exists()


def tools(bench):
    set_allowed_tools(bench.project, ["write_file", "edit_file"])
    return as_model(bench.project, extra=file_tools())


ALERT = '[device]\non_alert = ["python", "tools/alert.py"]\n'


@pytest.mark.parametrize(
    ("config", "name", "is_covered"),
    [
        (ALERT, "tools/json.py", False),
        (ALERT, "tools/json/__init__.py", False),
        (ALERT, "lib/helper.rb", False),
        (ALERT, "src/main.c", True),
        ('[device]\non_alert = ["make", "alert"]\n', "src/main.c", False),
        ('[device]\nflash = ["python", "tools/alert.py"]\n', "tools/json.py", False),
        ("", "HEAD", False),
        ("", "hooks/pre-commit", False),
        ("", ".vscode/tasks.json", False),
        ("", "git.bat", False),
        ("", "app/main.py", True),
    ],
)
def test_standing_leave_to_write_covers_nothing_that_gets_run(firmware, config, name, is_covered):
    (firmware.folder / "tools").mkdir()
    firmware.write({"tools/alert.py": "import json"})
    firmware.git("config", "core.hooksPath", "hooks")
    answer = tools(firmware.bench.configure(config)).call("write_file", {"file_path": name, "content": "x"})
    assert (answer.status, (firmware.folder / name).exists()) == (
        "ok" if is_covered else "denied",
        is_covered,
    )


def command_calls(bench, tool, **arguments):
    return bench.json("call", tool, "--args", json.dumps(arguments))


@pytest.mark.parametrize(("config", "name"), [("", "scipy.py"), (ALERT, "tools/json.py"), ("", "board/HEAD")])
def test_a_real_process_does_not_write_what_would_be_run(bench, config, name):
    """`python -m ampdiff` has the working folder on its path, and so could import `scipy.py`."""
    set_allowed_tools(bench.configure(config).project, ["write_file"])
    assert command_calls(bench, "write_file", file_path=name, content="x")["status"] == "denied"
    assert not (bench.folder / name).exists()


def test_a_real_process_keeps_secrets_from_the_model_and_the_audit_log(bench):
    (bench.configure("").folder / ".mcp.json").write_text('{"TOKEN": "made-up-secret"}')
    (bench.folder / "keys.csv").write_text("user,made-up-secret\n1,2\n3,4\n")
    assert command_calls(bench, "read_file", file_path=".mcp.json")["error"]["code"] == "protected_path"
    assert "made-up-secret" in bench.json("analyze", "keys.csv")["summary"]
    log = (bench.project.data_folder / "audit.jsonl").read_text()
    assert ("ambiguous_file" in log, "made-up-secret" in log) == (True, False)


@pytest.mark.parametrize(
    "name",
    [
        ".mcp.json",
        ".mcp.json.20260101-000000.bak",
        ".cursor/mcp.json",
        ".vscode/mcp.json",
        ".codex/config.toml",
    ],
)
def test_a_hosts_settings_are_kept_from_a_model(firmware, name):
    (firmware.folder / name).parent.mkdir(exist_ok=True)
    firmware.commit("Settings", {name: '{"env": {"TOKEN": "made-up-secret"}}'})
    model = tools(firmware.bench.configure(""))
    for tool, arguments in (("read_file", {"file_path": name}), ("analyze_power_session", {"session": name})):
        assert model.call(tool, arguments).error["code"] == "protected_path"
    assert "made-up-secret" not in model.call("read_commit_diff", {"commit": "HEAD"}).summary


def test_the_audit_log_holds_no_files_contents(bench):
    model = tools(bench.configure(""))
    model.call("write_file", {"file_path": "key.h", "content": "first-secret"})
    model.call("edit_file", {"file_path": "key.h", "old_text": "first-secret", "new_text": "second-secret"})
    assert "second-secret" in model.call("read_file", {"file_path": "key.h"}).summary
    (capture := bench.folder / "a.csv").write_text("time (s),third-secret (A)\n0,1\n1,1\n2,1\n")
    assert "third-secret" in model.call("import_power_trace", {"path": str(capture)}).summary
    log = (bench.project.data_folder / "audit.jsonl").read_text()
    assert (log.count("key.h") >= 3, "-secret" in log) == (True, False)
