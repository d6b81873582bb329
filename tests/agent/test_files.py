import os
import subprocess
import sys

import pytest
from support.answers import TESTER, allow_tools

from ampdiff.operations.catalog import file_tools
from ampdiff.operations.dispatcher import Dispatcher
from ampdiff.project.project import Project

needs_symlinks = pytest.mark.skipif(sys.platform == "win32", reason="links need a privilege")


@pytest.fixture
def call(bench):
    """Calls a tool, approving what is asked. `call.asked` has the questions."""

    def run(tool, *, agree=True, **arguments):
        def approve(name, approval):
            run.asked.append(approval)
            return agree

        dispatcher = Dispatcher(Project(bench.config), TESTER, extra=file_tools())
        return dispatcher.call(tool, arguments, approve=approve)

    run.asked = []
    bench.configure("")
    return run


def test_writing_makes_folders_and_shows_the_diff(bench, call):
    answer = call("write_file", file_path="docs/报告.md", content="功耗\n151 µA\n")
    assert (answer.summary, answer.data["lines"]) == ("Wrote 2 lines to docs/报告.md.", 2)
    assert (bench.folder / "docs/报告.md").read_bytes() == "功耗\n151 µA\n".encode()
    assert call("read_file", file_path="docs/报告.md").summary.endswith("\n1|功耗\n2|151 µA")
    assert call("list_files").summary.splitlines()[1:] == ["docs/"]
    refused = call("edit_file", file_path="docs/报告.md", old_text="151", new_text="9", agree=False)
    assert refused.status == "denied" and "\n 功耗\n-151 µA\n+9 µA\n" in call.asked[-1].question
    assert "151" in (bench.folder / "docs/报告.md").read_text(encoding="utf-8")


def test_an_edit_keeps_line_ends_the_byte_order_mark_and_permissions(bench, call):
    (path := bench.folder / "a.c").write_bytes(b"\xef\xbb\xbfone\r\ntwo\r\nthree\r\n")
    path.chmod(0o755)
    mode = path.stat().st_mode
    assert call("edit_file", file_path="a.c", old_text="one\ntwo", new_text="1\n2").status == "ok"
    assert (path.read_bytes(), path.stat().st_mode) == (b"\xef\xbb\xbf1\r\n2\r\nthree\r\n", mode)


@pytest.mark.parametrize(("old", "code"), [("b", "no_match"), ("", "no_match"), ("aa", "ambiguous_match")])
def test_an_edit_needs_exactly_one_match(bench, call, old, code):
    (bench.folder / "a.txt").write_text("aaa", encoding="utf-8")
    assert call("edit_file", file_path="a.txt", old_text=old, new_text="x").error["code"] == code
    assert call.asked == []


def test_a_failed_write_leaves_the_old_file(bench, call, monkeypatch):
    (bench.folder / "a.txt").write_text("old", encoding="utf-8")

    def full_disk(descriptor):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full_disk)
    assert "No space" in call("write_file", file_path="a.txt", content="new").summary
    assert [path.read_text(encoding="utf-8") for path in bench.folder.glob("*a.txt*")] == ["old"]


def test_a_long_file_comes_whole_in_pages_and_its_edit_shows_only_the_change(bench, call):
    lines = [f"int value_{number};" for number in range(4000)]
    (bench.folder / "long.c").write_text("\n".join(lines), encoding="utf-8")
    read, start = [], 1
    while start:
        answer = call("read_file", file_path="long.c", start_line=start)
        assert len(answer.summary) < 6200
        read += [line.partition("|")[2] for line in answer.summary.splitlines()[1:]]
        start = answer.data["next_line"]
    assert read == lines
    assert "only 4000 lines" in call("read_file", file_path="long.c", start_line=4001).summary
    call("edit_file", file_path="long.c", old_text="value_2000;", new_text="other;")
    assert "+int other;" in call.asked[0].question and len(call.asked[0].question) < 400


@pytest.mark.parametrize("content", [b"\x7fELF\0\0", b"caf\xe9", "text".encode("utf-16")])
def test_binary_files_are_refused(bench, call, content):
    (bench.folder / "image.bin").write_bytes(content)
    assert call("read_file", file_path="image.bin").error["code"] == "binary_file"
    assert call("write_file", file_path="image.bin", content="x").error["code"] == "binary_file"


@pytest.mark.parametrize(
    "path",
    [
        *("ampdiff.toml", "AMPDIFF.TOML", "ampdiff.toml.", "sub/ampdiff.toml", "sub/../ampdiff.toml"),
        *(".git/hooks/pre-commit", "vendor/.GIT/config", ".ampdiff/baseline", ".env", "app/.env.local"),
        *("../outside.txt", "~/notes.txt", "~/.ampdiff/allowed/x.json"),
    ],
)
def test_protected_and_outside_paths_are_denied_without_asking(call, path):
    assert call("read_file", file_path=path).status == "denied"
    assert call("write_file", file_path=path, content="x").status == "denied"
    assert call("edit_file", file_path=path, old_text="a", new_text="b").status == "denied"
    assert call("list_files", folder=path).status == "denied"
    assert call.asked == []


@needs_symlinks
def test_links_are_resolved(bench, call, home):
    (bench.folder / "secrets.txt").write_text("KEY=1", encoding="utf-8")
    links = {"out": home, "limits.txt": bench.config, "dangling": home / "new", ".env": "secrets.txt"}
    for name, target in links.items():
        (bench.folder / name).symlink_to(target)
    for path in ("out/a.txt", "limits.txt", "dangling", "secrets.txt"):
        assert call("write_file", file_path=path, content="x").status == "denied", path


def test_a_configuration_under_another_name_is_protected(bench, call):
    bench.config = bench.config.rename(bench.folder / "lab.toml")
    assert call("write_file", file_path="lab.toml", content="").status == "denied"


def test_allowed_folders_are_reached_through_the_home_sign(bench, call, home):
    bench.configure('[files]\nallow = ["~"]\n')
    assert call("write_file", file_path="~/reports/a.md", content="x").status == "ok"
    assert (home / "reports/a.md").exists()
    assert call("write_file", file_path="~/.ampdiff/allowed/x.json", content="x").status == "denied"


def test_a_script_that_a_command_names_always_asks(bench, call):
    bench.configure(
        '[device]\nbuild = ["sh", "-c", "cd . && $AMPDIFF_PROJECT/build.sh --fast"]\n'
        'flash = ["python", "-m", "tools.flash"]\n'
        'on_alert = ["notify", "--script=alert me.js", "my alert.js"]\n'
        '[device.modes.sleep]\ncommand = ["python", "tools/mode.py", "sleep"]\n'
    )
    allow_tools(bench.project, "write_file")
    for path in ("build.sh", "tools/flash.py", "my alert.js", "./tools/../tools/mode.py"):
        assert call("write_file", file_path=path, content="x", agree=False).status == "denied", path
    assert [approval.always for approval in call.asked] == [True] * 4
    assert call("write_file", file_path="tools/other.c", content="x", agree=False).status == "ok"


def test_a_commits_diff_leaves_out_what_is_protected(bench, call, program):
    def commit(subject, **files):
        for name, text in files.items():
            (bench.folder / name).write_text(text, encoding="utf-8")
        for arguments in (["init"], ["add", "-A"], ["commit", "-m", subject]):
            command = [program("git"), "-c", "user.name=t", "-c", "user.email=t@example.invalid", *arguments]
            subprocess.run(command, cwd=bench.folder, check=True, capture_output=True)

    assert call("read_commit_diff", commit="HEAD").error["code"] == "no_repository"
    commit("First", **{"main.c": "uart_off();\n"})
    commit("Tidy", **{"main.c": "uart_on();\n", "b.c": "other\n", ".env": "KEY=hunter2\n"})
    diff = call("read_commit_diff", commit="HEAD").summary
    assert (
        "Tidy" in diff and "-uart_off();\n+uart_on();" in diff and "+other" in diff and "hunter2" not in diff
    )
    assert "+other" not in call("read_commit_diff", commit="HEAD", file_path="main.c").summary
    assert "Omit file_path" in call("read_commit_diff", commit="HEAD~1", file_path="b.c").summary
    assert "+uart_off();" in call("read_commit_diff", commit="HEAD~1").summary
    for commit_name in ("HEAD:.env", "--output=made.txt", "nothing", "a\0b"):
        assert call("read_commit_diff", commit=commit_name).error["code"] == "unknown_commit"
    assert not (bench.folder / "made.txt").exists()


@pytest.mark.anyio
async def test_an_mcp_host_gets_them_on_request(bench):
    (bench.configure("").folder / "a.txt").write_text("hello", encoding="utf-8")
    assert bench.call("read_file", file_path="a.txt")["error"]["code"] == "unknown_tool"
    async with bench.mcp("--file-tools") as client:
        assert "1|hello" in (await client.call_tool("read_file", {"file_path": "a.txt"})).content[0].text
        written = await client.call_tool("write_file", {"file_path": "b.txt", "content": "x"})
    assert written.structured_content["status"] == "denied"
