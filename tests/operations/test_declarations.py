"""What holds for every operation and every sentence, so that a new one is tested by being declared."""

import ast
import re
import string
import subprocess
import sys
from pathlib import Path

import pytest
from support.answers import as_model

import ampdiff
from ampdiff.answers.base import Answer
from ampdiff.operations.catalog import every_tool, file_tools
from ampdiff.operations.parameters import NAMES_FILE, parameters_of
from ampdiff.text.notes import ByCount, ByReader, Minor, catalogue
from ampdiff.text.reply import layout_of

SOURCE = Path(ampdiff.__file__).parent
TOOL_NAME = re.compile(rf"\b({'|'.join(tool.name for tool in every_tool())})\b")


def modules(*packages):
    for package in packages:
        for path in sorted((SOURCE / package).rglob("*.py")):
            yield path.relative_to(SOURCE), ast.parse(path.read_text(encoding="utf-8"))


def strings(tree):
    """Every text in the code, but for docstrings."""
    docstrings = {id(node.value) for node in ast.walk(tree) if isinstance(node, ast.Expr)}
    for node in ast.walk(tree):
        if isinstance(node, ast.Constant) and isinstance(node.value, str) and id(node) not in docstrings:
            yield node


def templates(sentence):
    if isinstance(sentence, ByReader | ByCount | Minor):
        return list(sentence)
    return [sentence] if isinstance(sentence, str) else []


PATH_PARAMETERS = [
    pytest.param(tool, parameter, id=f"{tool.name}-{parameter.name}")
    for tool in every_tool()
    for parameter in parameters_of(tool, "tool").values()
    if parameter.has(NAMES_FILE)
]


@pytest.mark.parametrize(("tool", "parameter"), PATH_PARAMETERS)
def test_a_confined_caller_reaches_no_file_outside(bench, tmp_path, tool, parameter):
    git = ["git", "-C", str(bench.folder), "-c", "user.name=t", "-c", "user.email=t@example.org"]
    subprocess.run([*git, "init", "-q"], check=True)
    subprocess.run([*git, "commit", "-q", "--allow-empty", "-m", "first"], check=True)
    for folder in (tmp_path, bench.configure('[battery]\ncell = "aa"\n').folder):
        (folder / "log.csv").write_text("time_s,current_a\n0,1\n1,2\n2,1\n", encoding="utf-8")
    required = [each for each in parameters_of(tool, "tool").values() if each.required]
    arguments = {each.name: "log.csv" if each.has(NAMES_FILE) else "HEAD" for each in required}
    arguments[parameter.name] = str(tmp_path / "log.csv")
    # However patient the caller is, and however much it is told.
    dispatcher = as_model(bench.project, extra=file_tools(), patience_s=None, length="whole", reader="person")
    assert dispatcher.call(tool.name, arguments, approve=lambda *_: True).error["code"] == "outside_project"


def test_no_tool_takes_a_path_to_write_to_unconfined():
    assert not [
        each.name
        for tool in every_tool()
        for each in parameters_of(tool, "tool").values()
        if each.kind is Path
    ]


def test_every_note_has_its_sentence_and_the_values_for_it():
    used = set()
    for path, tree in modules("."):
        if path.parts[:2] != ("text", "topics"):
            used |= {node.value for node in strings(tree)}
        for call in ast.walk(tree):
            if isinstance(call, ast.Call) and getattr(call.func, "id", None) == "note":
                given = {keyword.arg for keyword in call.keywords}
                first = call.args[0]
                options = [first.body, first.orelse] if isinstance(first, ast.IfExp) else [first]
                for code in (option.value for option in options if isinstance(option, ast.Constant)):
                    for template in templates(catalogue()[code]):
                        wanted = {name for _, name, _, _ in string.Formatter().parse(template) if name}
                        assert None in given or wanted <= given, (path, code)
    assert catalogue().keys() - used == set()


def test_every_answer_has_a_summary():
    catalogue()
    kinds = Answer.__subclasses__()
    assert len(kinds) > 30 and all(layout_of(kind).summary for kind in kinds)


def test_the_analysis_holds_no_sentence():
    sentences = [
        (path.name, node.value)
        for path, tree in modules("analysis")
        for node in strings(tree)
        if re.search(r"[a-z]+ [a-z]+ [a-z]+ [a-z]+|[a-z]{2}\.$", node.value) and "cell" not in node.value
    ]
    assert sentences == []


def test_a_person_is_never_told_to_call_a_tool():
    for_people = [
        text
        for sentence in catalogue().values()
        for text in ([sentence.person] if isinstance(sentence, ByReader) else templates(sentence))
    ]
    for path, tree in modules("lab", "live", "findings", "fleet", "render", "project", "recorder"):
        for_models = {
            id(inner)
            for node in ast.walk(tree)
            if isinstance(node, ast.keyword) and node.arg == "model_hint"
            for inner in ast.walk(node)
        }
        # The file tools are for models alone.
        if path.name != "files.py":
            for_people += [node.value for node in strings(tree) if id(node) not in for_models]
    assert [text for text in for_people if TOOL_NAME.search(text) and "A tool gives" not in text] == []


def test_help_imports_nothing_heavy():
    code = "import sys\nfrom ampdiff.cli.run import run_app\nrun_app(['--help'])\n"
    code += "assert not {'numpy', 'pydantic', 'mcp', 'rich'} & set(sys.modules)"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
