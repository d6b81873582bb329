"""Write docs/tools.md and docs/commands.md from the declarations. A test fails when they are out of date."""

from pathlib import Path

import typer.main

from ampdiff.cli import load_commands
from ampdiff.cli.app import app
from ampdiff.operations.catalog import every_tool
from ampdiff.operations.schema import Signature

DOCS = Path(__file__).parents[1] / "docs"
GENERATED = "<!-- Made by scripts/generate_reference.py. -->"
TOOLS_INTRODUCTION = """\
Each tool answers with the [envelope](answers.md). A tool is listed only where the configuration can serve it, and
`ampdiff call TOOL --args JSON` runs any of them. With two to eight meters, each also has `read_power_<name>`.
File tools are for the [built-in agent](agent.md), or `ampdiff mcp --file-tools`."""


def table(header, rows):
    lines = [header, ["---"] * len(header), *([cell.replace("|", r"\|") for cell in row] for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def type_name(schema):
    if "items" in schema:
        return f"list of {type_name(schema['items'])}"
    return ", ".join(f"`{option}`" for option in schema.get("enum", ())) or schema["type"]


def tools_page():
    parts = ["# Tools", GENERATED, TOOLS_INTRODUCTION]
    for tool in every_tool():
        schema = Signature(tool, None).schema
        effect = f"Effect: {tool.effect.value}{', with approval' * tool.effect.needs_approval}."
        parts += [f"## {tool.name}", f"{tool.description} {effect}"]
        rows = [
            [
                f"`{name}`{' (required)' * (name in schema.get('required', ()))}",
                type_name(spec),
                spec["description"],
            ]
            for name, spec in schema["properties"].items()
        ]
        parts += [table(["Parameter", "Type", "Meaning"], rows)] if rows else []
    return "\n\n".join(parts) + "\n"


def commands(group=None, path="ampdiff"):
    """Every command and group, by how it is typed."""
    if group is None:
        load_commands()
        group = typer.main.get_command(app)
    yield path, group
    for name, command in getattr(group, "commands", {}).items():
        yield from commands(command, f"{path} {name}")


def spelling(parameter):
    if parameter.param_type_name == "argument":
        name = parameter.name.upper() + "…" * (parameter.nargs == -1)
        return name if parameter.required else f"[{name}]"
    return ", ".join([*parameter.opts, *parameter.secondary_opts])


def commands_page():
    parts = [
        "# Commands",
        GENERATED,
        "The options of `ampdiff` itself go with any command, before or after it.",
    ]
    for path, command in commands():
        parts += [f"## {path}", *(" ".join(text.split()) for text in (command.help or "").split("\n\n"))]
        shown = [parameter for parameter in command.params if not getattr(parameter, "hidden", False)]
        rows = [[f"`{spelling(parameter)}`", parameter.help or ""] for parameter in shown]
        parts += [table(["Takes", "Meaning"], rows)] if rows else []
    return "\n\n".join(parts) + "\n"


PAGES = {"tools.md": tools_page, "commands.md": commands_page}

if __name__ == "__main__":
    for name, page in PAGES.items():
        (DOCS / name).write_text(page(), encoding="utf-8", newline="\n")
