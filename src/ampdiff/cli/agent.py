"""Commands that put a question to a model."""

from typing import Annotated

import typer

from ampdiff.agent.operations import list_transcripts, write_page
from ampdiff.cli.app import command
from ampdiff.cli.declared import Arguments, add_commands, extends

Model = Annotated[str | None, typer.Option(help="openai:NAME or anthropic:NAME.", metavar="PROVIDER:NAME")]
BaseUrl = Annotated[str | None, typer.Option(help="A local or third-party server.", metavar="URL")]
MaxSteps = Annotated[int | None, typer.Option(help="Replies of the model. Default: 20.", metavar="N", min=1)]
MaxTokens = Annotated[
    int | None, typer.Option(help="For the whole run. Default: 300000.", metavar="N", min=1)
]
MaxCost = Annotated[float | None, typer.Option(help="For the whole run. Default: 2.", metavar="USD", min=0)]
Timeout = Annotated[str | None, typer.Option(help="For the whole run. Default: 1h.", metavar="DURATION")]


@command()
def ask(
    question: Annotated[str, typer.Argument(help="What to find out.")],
    model: Model = None,
    base_url: BaseUrl = None,
    max_steps: MaxSteps = None,
    max_tokens: MaxTokens = None,
    max_cost: MaxCost = None,
    timeout: Timeout = None,
) -> None:
    """Have a model answer a question with the tools."""
    from ampdiff.cli.conversation import Conversation

    conversation = Conversation(model, base_url, max_steps, max_tokens, max_cost, timeout)
    raise typer.Exit(conversation.ask(question))


@command()
def chat(
    resume: Annotated[
        str | None, typer.Option(help="A transcript's id or file, or last.", metavar="ID")
    ] = None,
    model: Model = None,
    base_url: BaseUrl = None,
    max_steps: MaxSteps = None,
    max_tokens: MaxTokens = None,
    max_cost: MaxCost = None,
    timeout: Timeout = None,
) -> None:
    """Talk with a model that has the tools.

    The limits hold for each question. Ctrl-C stops a run; /exit or Ctrl-D ends the chat.
    """
    from ampdiff.cli.conversation import Conversation

    conversation = Conversation(model, base_url, max_steps, max_tokens, max_cost, timeout)
    raise typer.Exit(conversation.chat(resume))


@extends(write_page)
def transcript(
    arguments: Arguments,
    list_all: Annotated[bool, typer.Option("--list", help="List the saved transcripts instead.")] = False,
) -> None:
    from ampdiff.cli.output import finish, perform

    finish(perform(list_transcripts) if list_all else perform(write_page, **arguments))


add_commands([write_page])
