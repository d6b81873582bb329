"""Pages and Markdown in which a user's or a device's text stays text."""

import re
from importlib import resources
from typing import Any

_MARKDOWN = re.compile(r"[\\`*_\[\]<>|~$&#!]|(?<=:)/|(?<=www)\.")
#: A number and the word after it, as in the dashboard's `dom.js`.
_FIGURE = re.compile(r"((?:± ?|[-+−])?\b\d[\d.,]{0,15} [A-Za-zµμΩ°%/]{1,10})", re.ASCII)


def markdown_text(text: str) -> str:
    """On one line, and neither markup, nor a link, nor a mention that would notify someone."""
    return _MARKDOWN.sub(r"\\\g<0>", " ".join(text.split())).replace("@", "@&#8288;")


def html_page(package: str, template: str, **values: Any) -> str:
    """Fills a Jinja template that lies in a package."""
    from jinja2 import Environment

    source = resources.files(package).joinpath(template).read_text(encoding="utf-8")
    environment = Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.filters["unbroken"] = _unbroken
    return environment.from_string(source).render(values)


def _unbroken(text: object) -> str:
    """Keep each number on one line with its unit. Unlike a no-break space, this leaves copied text as it was."""
    from markupsafe import Markup

    figure = Markup('<span style="white-space: nowrap">{}</span>')
    pieces = _FIGURE.split(str(text))
    return Markup().join(figure.format(piece) if at % 2 else piece for at, piece in enumerate(pieces))
