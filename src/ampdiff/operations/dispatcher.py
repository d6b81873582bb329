"""Runs operations for every front end: it validates, obtains approval, words the answer and audits."""

import json
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from ampdiff.answers.base import Answer, Line, Worded
from ampdiff.core.errors import DeniedError, InputError
from ampdiff.core.notes import verbatim
from ampdiff.core.result import Result, plain
from ampdiff.operations.audit import record_call
from ampdiff.operations.catalog import built_in_tools, meter_tools
from ampdiff.operations.declare import Approval, Effect, Operation
from ampdiff.operations.envelope import Envelope, enveloped
from ampdiff.operations.parameters import Interface
from ampdiff.operations.schema import Signature
from ampdiff.project.approvals import allowed_tools
from ampdiff.project.context import Caller, Context
from ampdiff.project.names import unknown_name
from ampdiff.project.project import Project

if TYPE_CHECKING:
    from ampdiff.project.settings.config import Config

#: Asks a person about a call of the named tool.
Approver = Callable[[str, Approval], bool]


class Dispatcher:
    def __init__(
        self, project: Project, caller: Caller, *, read_only: bool = False, extra: Iterable[Operation] = ()
    ) -> None:
        self.project = project
        self.caller = caller
        self._read_only = read_only
        self._extra = list(extra)
        self._built: tuple[Config | None, dict[str, Signature], dict[str, Signature]] | None = None

    @property
    def listed(self) -> dict[str, Signature]:
        """Give the tools to offer. With a broken configuration that is all of them, and their answers explain it."""
        return self._tools()[0]

    def only_reads(self, name: str) -> bool:
        signature = self.listed.get(name)
        return signature is not None and signature.operation.effect is Effect.READ

    def polls(self, name: str) -> bool:
        signature = self.listed.get(name)
        return signature is not None and signature.operation.polls

    def _usable_config(self) -> "Config | None":
        try:
            return self.project.config
        except InputError:
            return None

    def _tools(self) -> tuple[dict[str, Signature], dict[str, Signature]]:
        config = self._usable_config()
        if self._built is None or self._built[0] is not config:
            project = self.project if config else None
            declared = [*built_in_tools(), *(meter_tools(self.project) if project else ()), *self._extra]
            every = {tool.name: Signature(tool, project) for tool in declared}
            listed = {
                name: signature
                for name, signature in every.items()
                if self._is_listed(signature.operation, project)
            }
            self._built = config, listed, every
        return self._built[1:]

    def _is_listed(self, tool: Operation, project: Project | None) -> bool:
        servable = project is None or tool.listed is None or bool(tool.listed(project))
        return servable and (tool.effect is Effect.READ or not self._read_only)

    def _find(self, name: str) -> Signature:
        """An unlisted tool still runs, since its own error says best what the configuration lacks."""
        listed, every = self._tools()
        if name not in every:
            self.project.config  # noqa: B018 - a broken file is the likelier cause, so let that be said
            raise unknown_name("tool", name, listed)
        if self._read_only and every[name].operation.effect is not Effect.READ:
            hint = "Restart it without --read-only to change things."
            raise DeniedError("This server is read-only.", hint=hint, code="read_only")
        return every[name]

    def _approval(self, tool: Operation, arguments: dict[str, Any]) -> Approval | None:
        if not (tool.needs_approval and self.caller.asks_approval):
            return None
        if tool.approval:
            return tool.approval(self.project, arguments)
        given = ", ".join(f"{name}={value!r}" for name, value in arguments.items() if value is not None)
        return Approval(f"Run {tool.name}({given})?")

    def _is_allowed(self, name: str, approval: Approval) -> bool:
        return not approval.always and {name, *approval.also} <= allowed_tools(self.project)

    def pending_approval(self, name: str, arguments: Any) -> Approval | None:
        """Say what `call` would have to ask, for a caller that must ask first and call later."""
        with suppress(Exception):  # `call` will report it
            signature = self._find(name)
            if signature.operation.needs_approval:
                approval = self._approval(signature.operation, signature.validate(arguments))
                return None if approval is None or self._is_allowed(name, approval) else approval
        return None

    def call(self, name: str, arguments: Any, *, approve: Approver | None = None) -> Envelope:
        """Run a tool by its name. With no `approve`, only what a person allowed beforehand may change things."""
        return self._dispatch(name, lambda: self._find(name), arguments, approve)

    def perform(
        self, operation: Operation, interface: Interface, arguments: Any, *, approve: Approver | None = None
    ) -> Envelope:
        """Run an operation with the parameters of a command, a method or a route."""

        def signature() -> Signature:
            has_choices = self.project.config_path and self._usable_config()
            return Signature(operation, self.project if has_choices else None, interface)

        is_audited = self.caller.audits_reads or operation.effect is not Effect.READ
        return self._dispatch(operation.name, signature, arguments, approve, is_audited=is_audited)

    def _dispatch(
        self,
        name: str,
        find: Callable[[], Signature],
        arguments: Any,
        approve: Approver | None,
        *,
        is_audited: bool = True,
    ) -> Envelope:
        """A failure is an envelope too, so this never raises."""
        granted: str | None = None

        def run() -> Answer:
            nonlocal granted
            signature = find()
            operation = signature.operation
            valid = signature.validate(arguments)
            if (approval := self._approval(operation, valid)) is not None:
                granted = self._obtain(name, approval, approve)
                if granted == "asked" and self._approval(operation, valid) != approval:
                    hint = "Nothing was changed. Try again, to be asked about what would happen now."
                    raise DeniedError("Things changed while you were asked.", hint=hint, code="not_approved")
            if signature.context_parameter:
                valid[signature.context_parameter] = Context(self.project, self.caller)
            return _as_answer(operation.function(**valid))

        envelope = enveloped(run, self.caller)
        if is_audited:
            record_call(self.project, self.caller.name, name, arguments, envelope, granted)
        return envelope

    def _obtain(self, name: str, approval: Approval, approve: Approver | None) -> str:
        if self._is_allowed(name, approval):
            return "allowed"
        if approve is None:
            allow = (
                f"A person can run `ampdiff allow {' '.join([name, *approval.also])}` in {self.project.root}."
            )
            hint = (
                f"Nothing was changed. {'Only a person can approve this call.' if approval.always else allow}"
            )
            raise DeniedError(
                f"{name} needs approval, and nobody can be asked here.", hint=hint, code="not_approved"
            )
        if not approve(name, approval):
            hint = "Nothing was changed. Do not try again unless the user asks."
            raise DeniedError(f"The user did not approve {name}.", hint=hint, code="not_approved")
        return "asked"


def _as_answer(value: Any) -> Answer:
    """A user's own tool may return a `Result`, text, or any JSON value."""
    if isinstance(value, Answer):
        return value
    if isinstance(value, str):
        value = Result(value)
    elif not isinstance(value, Result):
        value = Result(json.dumps(plain(value), ensure_ascii=False), value if isinstance(value, dict) else {})
    return Worded(
        lines=(Line(value.summary),),
        data=value.data,
        image=value.image,
        caveats=tuple(verbatim(value.warnings)),
    )
