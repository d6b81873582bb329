"""Secrets from the environment, and the certificates to trust."""

import os
import ssl
from pathlib import Path

from ampdiff.core.errors import InputError

#: An error names the variable, so a secret typed here by mistake must not pass as a name.
VARIABLE_NAME = r"^[A-Z_][A-Z0-9_]*$"


def trusted(ca_file: Path | None, folder: Path) -> ssl.SSLContext:
    try:
        return ssl.create_default_context(cafile=ca_file and folder / ca_file)
    except OSError as error:
        raise InputError(f"Cannot use the ca_file {ca_file}: {error}.", hint="Name a PEM file.") from None


def secret(variable: str | None) -> str | None:
    if variable is not None and not os.environ.get(variable):
        raise InputError(
            f"The environment variable {variable} is not set.",
            hint="Set it where ampdiff starts (in an MCP host: the server's `env`), then `ampdiff release`.",
        )
    return variable and os.environ[variable]


def untrusted(error: BaseException, origin: str) -> InputError | None:
    """The error to raise if this one comes from a certificate that failed its check."""
    cause: BaseException | None = error
    while cause is not None and not isinstance(cause, ssl.SSLCertVerificationError):
        cause = cause.__cause__ or cause.__context__
    if cause is None:
        return None
    return InputError(
        f"The certificate of {origin} is not trusted: {cause.verify_message.rstrip('.')}.",
        hint="Use the name on the certificate, and name its authority's PEM file in `ca_file`.",
    )
