"""The manual's examples work, its links lead somewhere, and its reference is current."""

import re
import runpy
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from support.bench import SIM

from ampdiff.cli.app import shared_first

ROOT = Path(__file__).parents[2]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("examples/*/*.md")])
REFERENCE = runpy.run_path(str(ROOT / "scripts/generate_reference.py"))


def examples(language):
    pattern = re.compile(rf"^```{language}\n(.*?)^```", re.MULTILINE | re.DOTALL)
    return [
        pytest.param(code, id=f"{page.stem}-{number}")
        for page in PAGES
        for number, code in enumerate(pattern.findall(page.read_text(encoding="utf-8")), 1)
    ]


@pytest.mark.parametrize("name", REFERENCE["FILES"])
def test_the_reference_is_current(name):
    current = (ROOT / name).read_text(encoding="utf-8") == REFERENCE["FILES"][name]()
    assert current, "run scripts/generate_reference.py"


@pytest.mark.parametrize("text", examples("toml"))
def test_configurations_load(bench, text):
    config = bench.configure(text).project.config
    assert config.settings.model_fields_set
    assert all(meter.driver.info.model for meter in config.meters.values())


@pytest.mark.parametrize("code", examples("python"))
def test_python_runs(bench, code):
    name = "test_example.py" if "def test_" in code else "example.py"
    (bench.configure(SIM).folder / name).write_text(code, encoding="utf-8")
    command = [sys.executable, *["-m", "pytest"] * name.startswith("test"), name]
    done = subprocess.run(command, cwd=bench.folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize("script", [example for example in examples("sh") if "ampdiff " in example.values[0]])
def test_commands_parse(script):
    commands = dict(REFERENCE["commands"]())
    typed = re.findall(
        r'(?:^|[/ ])ampdiff ((?:"[^"]*"|[^|&>\n])+)', script.replace("\\\n", " "), re.MULTILINE
    )
    assert typed
    for line in typed:
        path, words = "ampdiff", shared_first(shlex.split(line, comments=True))
        while words:
            command = commands[path]
            context = command.make_context(path, list(words))
            if not getattr(command, "commands", None):
                break
            words = [*context._protected_args, *context.args]
            path = f"{path} {words.pop(0)}" if words else path
            assert path in commands


def anchors(page):
    headings = re.findall(r"^#+ (.+)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        assert not anchor or anchor in anchors(linked), f"{target}#{anchor}"


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    assert [page.name for page in ROOT.glob("docs/*.md") if f"(docs/{page.name})" not in readme] == []
