"""Pages and Markdown in which a user's or a device's text stays text."""

import re
from importlib import resources
from typing import Any

_MARKDOWN = re.compile(r"[\\`*_\[\]<>|~$&#!]|(?<=:)/|(?<=www)\.")


def markdown_text(text: str) -> str:
    """On one line, and neither markup, nor a link, nor a mention that would notify someone."""
    return _MARKDOWN.sub(r"\\\g<0>", " ".join(text.split())).replace("@", "@&#8288;")


def html_page(package: str, template: str, **values: Any) -> str:
    """Fills a Jinja template that lies in a package."""
    from jinja2 import Environment

    source = resources.files(package).joinpath(template).read_text(encoding="utf-8")
    return (
        Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True).from_string(source).render(values)
    )
