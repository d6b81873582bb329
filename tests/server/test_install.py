import json
import os
import sys
import tomllib

import pytest
import tomlkit
from mcp import Client, StdioServerParameters
from support.bench import STEADY, answered

from ampdiff.core.errors import DeniedError, InputError
from ampdiff.project.project import Project
from ampdiff.server import hosts
from ampdiff.text.reply import reply_to
from ampdiff.toolchains.catalog import VARIABLES

SETTINGS = {"darwin": "Library/Application Support", "win32": "AppData/Roaming"}.get(sys.platform, ".config")
#: Under the project or the home folder, and the table of servers.
FILES = {
    "claude-desktop": ("home", f"{SETTINGS}/Claude/claude_desktop_config.json", "mcpServers"),
    "claude-code": ("project", ".mcp.json", "mcpServers"),
    "cursor": ("project", ".cursor/mcp.json", "mcpServers"),
    "vscode": ("project", ".vscode/mcp.json", "servers"),
    "codex": ("home", ".codex/config.toml", "mcp_servers"),
}


@pytest.fixture(autouse=True)
def _only_this_home(monkeypatch):
    for variable in ("XDG_CONFIG_HOME", "APPDATA", "LOCALAPPDATA", "CODEX_HOME", "CLAUDE_CONFIG_DIR"):
        monkeypatch.delenv(variable, raising=False)


@pytest.fixture
def file_of(bench, home):
    bench.configure(STEADY)

    def find(host, content=None):
        path = {"home": home, "project": bench.folder}[FILES[host][0]] / FILES[host][1]
        if content is not None:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return find


def install(project, host, **options):
    defaults = {"name": "ampdiff", "flags": [], "for_user": False, "print_only": False}
    defaults["confirm"] = lambda question: False
    return reply_to(hosts.install(project, host, **defaults | options))


def parsed(path):
    return (tomllib if path.suffix == ".toml" else json).loads(path.read_text(encoding="utf-8"))


def backups(path):
    return list(path.parent.glob("*.bak"))


@pytest.mark.anyio
@pytest.mark.parametrize("host", FILES)
async def test_the_entry_starts_the_server_from_anywhere(bench, file_of, tmp_path, host):
    install(bench.project, host)
    entry = parsed(file_of(host))[FILES[host][2]]["ampdiff"]
    # Neither another project nor a module of our name, in the host's folder, may be picked up.
    (tmp_path / "ampdiff.toml").write_text('[meters.other]\ndriver = "sim"\n', encoding="utf-8")
    (tmp_path / "ampdiff.py").write_text("raise SystemExit(1)", encoding="utf-8")
    bare = {"HOME": os.environ["HOME"], "PATH": ""}
    server = StdioServerParameters(command=entry["command"], args=entry["args"], cwd=tmp_path, env=bare)
    async with Client(server) as client:
        (meter,) = (await answered(client, "list_meters"))["data"]["meters"]
    assert meter["name"] == "main"


def test_json_keeps_all_else_and_is_backed_up_once(bench, file_of):
    others = {"theme": "暗", "odd": "\ud83d", "mcpServers": {"other": {"command": "x", "env": {"KEY": "1"}}}}
    before = "\ufeff" + json.dumps(others, indent="\t")
    path = file_of("cursor", before)
    path.chmod(0o600)
    mode = path.stat().st_mode

    assert install(bench.project, "cursor").data["changed"]
    after, written = parsed(path), path.read_bytes()
    del after["mcpServers"]["ampdiff"]
    assert after == others
    assert b'\n\t"theme"' in written
    assert not install(bench.project, "cursor").data["changed"]
    (backup,) = backups(path)
    assert (path.read_bytes(), backup.read_bytes()) == (written, before.encode())
    assert path.stat().st_mode == backup.stat().st_mode == mode


@pytest.mark.parametrize(
    "before",
    [
        '# mine\nmodel = "m"  # best\n\n[mcp_servers.other]\ncommand = "x"\n\n[tui]\nbell = true\n',
        '# mine\n[mcp_servers.a]\ncommand = "x"\n[tui]\nbell = true\n[mcp_servers.b]\ncommand = "y"',
        '# mine\nmcp_servers = { other = { command = "x" } }\n',
        '# mine\nmcp_servers.other.command = "x"\nmodel = "m"\n',
        '# mine\r\n[mcp_servers]\r\nother = { command = "x" }\r\n',
    ],
)
def test_toml_keeps_all_else_with_its_comments(bench, file_of, before):
    path = file_of("codex", before)
    entry = install(bench.project, "codex").data["entry"]
    after = parsed(path)
    assert after["mcp_servers"].pop("ampdiff") == entry
    assert after == tomllib.loads(before)
    assert "# mine" in path.read_text(encoding="utf-8")
    assert not install(bench.project, "codex").data["changed"]


def test_an_old_toml_entry_is_updated_in_place(bench, file_of):
    old = '[mcp_servers.ampdiff]\ncommand = "x"  \n# mine\n[mcp_servers.ampdiff.env]\nA = "b"\n[tui]\nbell = true\n'
    path = file_of("codex", old)
    entry = install(bench.project, "codex").data["entry"]
    assert parsed(path) == {"mcp_servers": {"ampdiff": entry | {"env": {"A": "b"}}}, "tui": {"bell": True}}
    assert "# mine" in path.read_text(encoding="utf-8")


def test_an_old_entry_is_updated_and_keeps_what_its_owner_added(bench, file_of):
    old = {"type": "http", "url": "http://127.0.0.1:1/mcp", "env": {"PLUG_PASSWORD": "p"}}
    path = file_of("vscode", json.dumps({"servers": {"ampdiff": old}}))
    install(bench.project, "vscode")
    install(bench.project, "vscode", flags=["--read-only"])
    entry = parsed(path)["servers"]["ampdiff"]
    assert (entry["type"], entry["env"], entry["args"][-1]) == ("stdio", old["env"], "--read-only")
    assert "url" not in entry
    assert len(backups(path)) == 2


@pytest.mark.parametrize(
    ("host", "content"),
    [
        ("vscode", '{\n// a comment\n"servers": {}}'),
        ("cursor", "[]"),
        ("cursor", '{"mcpServers": []}'),
        ("cursor", "{}".encode("utf-16")),
        ("codex", "[mcp_servers\n"),
        ("codex", "mcp_servers = 3\n"),
    ],
)
def test_a_file_that_cannot_be_parsed_is_left_alone(bench, file_of, host, content):
    path = file_of(host, content)
    before = path.read_bytes()
    with pytest.raises(InputError, match="left alone") as raised:
        install(bench.project, host)
    assert install(bench.project, host, print_only=True).summary in raised.value.hint
    assert (path.read_bytes(), backups(path)) == (before, [])


@pytest.mark.skipif(sys.platform == "win32", reason="links need a privilege")
def test_a_link_stays_a_link(bench, file_of, tmp_path):
    (target := tmp_path / "dotfiles.json").write_text("", encoding="utf-8")
    file_of("claude-code").symlink_to(target)
    with pytest.raises(DeniedError, match="leads out of the project"):
        install(bench.project, "claude-code")
    install(bench.project, "claude-code", confirm=lambda question: True)
    assert file_of("claude-code").is_symlink()
    assert "ampdiff" in parsed(target)["mcpServers"]


def test_the_command_prints_or_writes(bench, file_of, home):
    printed = bench.run("install", "Claude Code", "--print", "--read-only", "--name", "lab").stdout
    assert json.loads(printed)["mcpServers"]["lab"]["args"][-3:] == [
        "--config",
        str(bench.config),
        "--read-only",
    ]
    assert [path.name for path in bench.folder.iterdir()] == ["ampdiff.toml"]
    assert bench.json("install", "claude-code", "--user")["data"]["path"] == str(home / ".claude.json")
    assert "ampdiff" in parsed(home / ".claude.json")["mcpServers"]


def test_mistakes_and_traps_are_named(bench, tmp_path):
    with pytest.raises(InputError, match="claude-code"):
        install(bench.configure(STEADY).project, "claude")
    with pytest.raises(InputError, match="no file"):
        install(Project(tmp_path / "missing.toml"), "cursor")
    assert "drivr" in install(bench.configure(STEADY + "drivr = 1\n").project, "cursor").warnings[0]
    plug = (
        '[meters.plug]\ndriver = "http"\nprofile = "realtime"\nurl = "127.0.0.1:1"\ntoken_env = "PLUG_KEY"\n'
    )
    assert "PLUG_KEY" in install(bench.configure(plug).project, "cursor").warnings[0]


@pytest.mark.anyio
async def test_a_broken_configuration_is_explained_by_a_live_server(bench):
    broken = {
        "[meters.main\n": "line 1",
        STEADY + "drivr = 1\n": "drivr",
        '[meters.main]\ndriver = "ppk3"\n': "ppk3",
        "meters = 3\n": "meters",
    }
    async with bench.configure("[meters.main\n").mcp() as client:
        assert "read_power_now" in {tool.name for tool in (await client.list_tools()).tools}
        assert (await client.list_resources()).resources
        for text, cause in broken.items():
            bench.configure(text)
            for tool in ("list_meters", "read_power_now", "read_power_main", "start_power_logging"):
                result = await client.call_tool(tool, {})
                assert result.is_error
                assert str(bench.config) in result.content[0].text
                assert cause in result.content[0].text
        bench.config.unlink()
        assert "cannot be read" in (await answered(client, "list_meters"))["summary"]
        bench.configure(STEADY)
        assert (await answered(client, "read_power_now"))["status"] == "ok"


@pytest.mark.parametrize("host", ["cursor", "codex"])
def test_the_host_gets_the_toolchains_variables_and_no_secret(bench, file_of, monkeypatch, tmp_path, host):
    tools, mine = str(tmp_path / "tools"), str(tmp_path / "mine")
    old = {FILES[host][2]: {"ampdiff": {"env": {"PATH": mine, "KEPT": "1"}}}}
    path = file_of(host, tomlkit.dumps(old) if host == "codex" else json.dumps(old))
    bench.configure('[device]\nbuild = ["idf.py", "build"]\n[agent]\napi_key_env = "ZEPHYR_BASE"\n')
    for name in VARIABLES:
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("PATH", os.pathsep.join([tools, "."]))
    for name, value in {"IDF_PATH": "/esp", "IDF_COMPONENT_API_TOKEN": "hush", "ZEPHYR_BASE": "hush"}.items():
        monkeypatch.setenv(name, value)
    warnings = install(bench.project, host).warnings
    variables = parsed(path)[FILES[host][2]]["ampdiff"]["env"]
    assert variables == {"PATH": os.pathsep.join([tools, mine]), "KEPT": "1", "IDF_PATH": "/esp"}
    assert any("idf.py cannot be started" in warning for warning in warnings)
    assert install(bench.project, host).data["changed"] is False
