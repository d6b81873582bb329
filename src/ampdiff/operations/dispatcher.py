"""Runs tools for MCP, the command line and the agent alike."""

import json
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

from ampdiff.core.errors import DeniedError, InputError
from ampdiff.core.result import Result, plain
from ampdiff.operations.audit import record_call
from ampdiff.operations.catalog import built_in_tools, meter_tools
from ampdiff.operations.declare import Approval, Effect, Tool
from ampdiff.operations.envelope import Envelope, enveloped
from ampdiff.operations.schema import Signature
from ampdiff.project.approvals import allowed_tools
from ampdiff.project.project import Project, unknown_name
from ampdiff.project.settings.config import Config

#: Asks a person about a call of the named tool.
Approver = Callable[[str, Approval], bool]


class Dispatcher:
    def __init__(
        self, project: Project, *, caller: str, read_only: bool = False, extra: Iterable[Tool] = ()
    ) -> None:
        self.project = project
        self._caller, self._read_only, self._extra = caller, read_only, list(extra)
        self._built: tuple[Config | None, dict[str, Signature], dict[str, Signature]] | None = None

    @property
    def listed(self) -> dict[str, Signature]:
        """The tools to offer. With a broken configuration that is all of them, and their answers explain it."""
        return self._tools()[0]

    def only_reads(self, name: str) -> bool:
        signature = self.listed.get(name)
        return signature is not None and signature.tool.effect is Effect.READ

    def _tools(self) -> tuple[dict[str, Signature], dict[str, Signature]]:
        try:
            config = self.project.config
        except InputError:
            config = None
        if self._built is None or self._built[0] is not config:
            project = self.project if config else None
            declared = [*built_in_tools(), *(meter_tools(self.project) if project else ()), *self._extra]
            every = {tool.name: Signature(tool, project) for tool in declared}
            listed = {
                name: signature
                for name, signature in every.items()
                if self._is_listed(signature.tool, project)
            }
            self._built = config, listed, every
        return self._built[1:]

    def _is_listed(self, tool: Tool, project: Project | None) -> bool:
        servable = project is None or tool.listed is None or bool(tool.listed(project))
        return servable and (tool.effect is Effect.READ or not self._read_only)

    def _find(self, name: str) -> Signature:
        """An unlisted tool still runs, since its own error says best what the configuration lacks."""
        listed, every = self._tools()
        if name not in every:
            self.project.config  # noqa: B018 - a broken file is the likelier cause, so let that be said
            raise unknown_name("tool", name, listed)
        if self._read_only and every[name].tool.effect is not Effect.READ:
            hint = "Restart it without --read-only to change things."
            raise DeniedError("This server is read-only.", hint=hint, code="read_only")
        return every[name]

    def _approval(self, tool: Tool, arguments: dict[str, Any]) -> Approval | None:
        if not tool.effect.needs_approval:
            return None
        if tool.approval:
            return tool.approval(self.project, arguments)
        given = ", ".join(f"{name}={value!r}" for name, value in arguments.items() if value is not None)
        return Approval(f"Run {tool.name}({given})?")

    def _is_allowed(self, name: str, approval: Approval) -> bool:
        return not approval.always and {name, *approval.also} <= allowed_tools(self.project)

    def pending_approval(self, name: str, arguments: Any) -> Approval | None:
        """What `call` would have to ask, for a caller that must ask first and call later."""
        with suppress(Exception):  # `call` will report it
            signature = self._find(name)
            if signature.tool.effect.needs_approval:
                approval = self._approval(signature.tool, signature.validate(arguments))
                return None if approval is None or self._is_allowed(name, approval) else approval
        return None

    def call(self, name: str, arguments: Any, *, approve: Approver | None = None) -> Envelope:
        """Never raises. With no `approve`, only what a person allowed beforehand may change things."""
        granted: str | None = None

        def run() -> Result:
            nonlocal granted
            signature = self._find(name)
            valid = signature.validate(arguments)
            if (approval := self._approval(signature.tool, valid)) is not None:
                granted = self._obtain(name, approval, approve)
                if granted == "asked" and self._approval(signature.tool, valid) != approval:
                    hint = "Nothing was changed. Call again, to be asked about what would happen now."
                    raise DeniedError("Things changed while you were asked.", hint=hint, code="not_approved")
            supplied = {signature.project_parameter: self.project} if signature.project_parameter else {}
            return _as_result(signature.tool.function(**supplied, **valid))

        envelope = enveloped(run)
        record_call(self.project, self._caller, name, arguments, envelope, granted)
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


def _as_result(value: Any) -> Result:
    """A user's own tool may return text, or any JSON value."""
    if isinstance(value, Result):
        return value
    if isinstance(value, str):
        return Result(value)
    return Result(json.dumps(plain(value), ensure_ascii=False), value if isinstance(value, dict) else {})
