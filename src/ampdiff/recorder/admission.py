"""Whether a meter may be opened: what its table needs trust for, and what no trust allows."""

from typing import Any, Protocol, runtime_checkable

from ampdiff.core.errors import DeniedError
from ampdiff.core.grants import Grant, UntrustedError, is_trusted
from ampdiff.drivers.meters import Meter

#: These say where a secret or a command goes, so trust in either covers them.
_DESTINATION_KEYS = {
    *("driver", "profile", "url", "ca_file", "cert_sha256", "username", "device", "entities", "topic"),
    *("resource", "port", "channel", "idn"),
}


@runtime_checkable
class Scriptable(Protocol):
    """Settings in which a file can write what is sent to the instrument."""

    def own_words(self) -> set[str]:
        """Name the keys that send something which no built-in profile has."""

    def unsafe_words(self, *, read_only: bool) -> str | None:
        """Say which words would set an output by a mere reading, or past the operator's limits."""


def meter_grant(meter: Meter) -> Grant | None:
    settings = meter.settings
    secrets = {key for key, value in settings if key.endswith("_env") and value}
    words = settings.own_words() if isinstance(settings, Scriptable) else set()
    effects = [f"sends the secret in {getattr(settings, key)}" for key in sorted(secrets)]
    if words:
        effects.append("sends the instrument words of its own")
    if not effects:
        return None
    deciding = secrets | words | (_DESTINATION_KEYS & settings.model_fields_set)
    keys: dict[str, Any] = settings.model_dump(mode="json", include=deciding, exclude_unset=True)
    return Grant(meter.config_path, f"[meters.{meter.name}]", " and ".join(effects), keys)


def admit(meter: Meter, *, read_only: bool = False) -> None:
    """Raise `DeniedError` unless the meter may be opened."""
    if (grant := meter_grant(meter)) and not is_trusted(grant):
        raise UntrustedError(grant)
    settings = meter.settings
    if isinstance(settings, Scriptable) and (fault := settings.unsafe_words(read_only=read_only)):
        raise DeniedError(
            f"[meters.{meter.name}] was not opened: {fault}.",
            hint=f"Nothing was sent. Correct it in {meter.config_path.name}: only `ampdiff supply` and approved"
            " jobs set an output, within the limits.",
            code="beyond_limits",
        )
