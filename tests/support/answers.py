"""Calls operations from a test, and puts their typed answers and notes into words."""

from dataclasses import replace

from ampdiff.analysis.comparison import Comparison
from ampdiff.analysis.digest import Finding
from ampdiff.answers.base import Answer
from ampdiff.core.notes import Note
from ampdiff.findings.comparing import as_difference
from ampdiff.fleet import questions
from ampdiff.fleet import sync as syncing
from ampdiff.lab import conclusion
from ampdiff.operations.dispatcher import Dispatcher
from ampdiff.operations.permissions import allow
from ampdiff.project import pins, sessions
from ampdiff.project.context import Caller, Context, model_caller
from ampdiff.text.notes import say
from ampdiff.text.reply import reply_to, summary_of

#: It reads as a model does, but may reach any file, waits, and gets everything.
TESTER = Caller(name="test", reader="model")


def as_model(project, *, read_only=False, extra=(), **changes):
    """A dispatcher as an MCP host gets it, but for any `changes` to its caller."""
    return Dispatcher(project, replace(model_caller("test"), **changes), read_only=read_only, extra=extra)


def said(thing):
    """The words for a note, a finding, a comparison, an answer, or a list of them."""
    if thing is None:
        return ""
    if isinstance(thing, Note):
        return say(thing)
    if isinstance(thing, Finding):
        return said(thing.notes)
    if isinstance(thing, Comparison):
        return said(as_difference(thing))
    return summary_of(thing) if isinstance(thing, Answer) else " ".join(map(said, thing))


def find_session(project, reference):
    return sessions.find_session(Context(project), reference)


def pin_baseline(project, reference):
    pins.pin_baseline(project, find_session(project, reference))


def check_session(project, reference):
    return reply_to(conclusion.check_session(Context(project), reference))


def allow_tools(project, *tools):
    allow.function(Context(project), list(tools))


def sync(project):
    return reply_to(syncing.sync(project))


def ask(project, question="rank", *, limit=20, **scope):
    return reply_to(questions.ask(Context(project), question, limit=limit, **scope))
