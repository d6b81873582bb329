"""Trusts one certificate by its fingerprint, for a device whose authority is private."""

import hashlib
import ssl
from contextlib import suppress
from typing import Self

from pydantic import Field, model_validator

from ampdiff.core.background import within
from ampdiff.core.errors import InputError
from ampdiff.drivers.network.http_settings import HttpSettings

_LOOK_S = 1.0


class PinnableSettings(HttpSettings):
    #: The SHA-256 fingerprint of the one certificate to trust, whoever signed it.
    cert_sha256: str | None = Field(default=None, pattern=r"^([0-9a-fA-F]{2}:?){32}$")

    @model_validator(mode="after")
    def _pin_can_hold(self) -> Self:
        if self.cert_sha256 and (self.ca_file or self.address.scheme != "https"):
            raise ValueError("cert_sha256 needs a url that starts with https://, and no ca_file")
        return self


def _fingerprint(certificate: bytes) -> str:
    return hashlib.sha256(certificate).hexdigest()


def pinned(fingerprint: str, origin: str) -> ssl.SSLContext:
    """A context whose handshake fails on any other certificate, so before a request or a login is sent.

    It checks sockets only, and must not be used through a proxy.
    """
    expected = fingerprint.replace(":", "").lower()

    class PinnedSocket(ssl.SSLSocket):
        def do_handshake(self, block: bool = False) -> None:
            super().do_handshake(block)
            shown = _fingerprint(self.getpeercert(binary_form=True) or b"")
            if shown != expected:
                self.close()
                raise InputError(
                    f"The certificate of {origin} is not the one in `cert_sha256`. Nothing was sent.",
                    hint=f'If you replaced the device or its certificate, set cert_sha256 = "{shown}".',
                )

    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    # The fingerprint stands in for the authority and the name.
    context.check_hostname = False
    context.verify_mode = ssl.CERT_NONE
    context.sslsocket_class = PinnedSocket
    return context


def with_pin_offered(refusal: InputError, host: str, port: int) -> InputError:
    """Add the fingerprint of the certificate that was refused. Only a handshake is made to learn it."""
    with suppress(OSError, ValueError):
        text = within(_LOOK_S, lambda: ssl.get_server_certificate((host, port), timeout=_LOOK_S))
        shown = _fingerprint(ssl.PEM_cert_to_DER_cert(text))
        offer = f'Or, if you are sure that this is your device, pin it with cert_sha256 = "{shown}".'
        return InputError(refusal.message, hint=f"{refusal.hint} {offer}", code=refusal.code)
    return refusal
