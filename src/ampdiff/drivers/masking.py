"""Takes secrets out of a dialogue, and leaves all that a driver reads."""

import json
import os
import re
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

from ampdiff.core.files import digest
from ampdiff.core.units import unit_scale
from ampdiff.drivers.network.fields import parse, state
from ampdiff.drivers.tap import Connection, Message

MASK = "***"
#: Where a meter is, whose it is, and how it is logged in to. A replay needs none of these.
_PRIVATE_KEYS = {
    *("description", "fed_by", "log_port", "log_baud", "port", "serial", "resource", "url"),
    *("username", "password_env", "secret_query", "ca_file", "cert_sha256"),
}
_SECRET_NAME = r"(?:(?<!by)pass|pwd|psk|secret|token|auth|key(?!board|pad)|ssid|credential)"
_PRIVATE_MEMBER = re.compile(rf"(?i){_SECRET_NAME}|^(pin|lat|lon|lng|latitude|longitude)$")
_JSON_MEMBER = re.compile(
    rf'(?i)("[\w-]{{0,40}}{_SECRET_NAME}[\w-]{{0,40}}"\s*:\s*)("(?:\\.|[^"\\])*"|[\d.]+)'
)
#: Nothing marks the end of such a value, so the rest of its line goes too.
_NAMED_VALUE = re.compile(rf"(?i)({_SECRET_NAME}[\w-]{{0,40}}(?: is)?\s?[:=]|bearer |://(?=\S*@))([^\r\n]+)")
#: Keys and tokens are longer than any word, number or serial number.
_TOKEN = re.compile(r"\b(?=[A-Za-z]*\d)(?=(?:\d*[A-Za-z]){2})[A-Za-z\d]{20,}")
#: A PPK2's samples can be 84% printable, and then spell a token by chance.
_TEXT_SHARE = 0.9
_NUMBER = re.compile(r"\s*[-+]?\d{0,13}(\.\d{0,20})?([eE][-+]?\d{1,3})?\s*")
_ISO_TIME = re.compile(r"\d{4}-\d\d-\d\d[T ][\d:.]+(Z|[-+][\d:]+)?")
_NO_VALUE = ("unavailable", "unknown")


def secrets_of(table: Mapping[str, Any]) -> list[str]:
    values = (os.environ.get(str(name), "").strip() for key, name in table.items() if key.endswith("_env"))
    return [value for value in values if value]


def masked_table(table: Mapping[str, Any]) -> dict[str, Any]:
    """Requests and commands in it are masked as they are in the messages, so that the two still agree."""
    return {key: _masked_setting(value) for key, value in table.items() if key not in _PRIVATE_KEYS}


def _masked_setting(value: Any) -> Any:
    if isinstance(value, dict):
        return {_masked_words(key): _masked_setting(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_masked_setting(item) for item in value]
    return _masked_words(value) if isinstance(value, str) else value


def _masked_words(text: str) -> str:
    """For what the user wrote. Each token gets an alias of its own, so that two requests stay two."""
    text = _JSON_MEMBER.sub(rf'\1"{MASK}"', text)
    text = _NAMED_VALUE.sub(rf"\1{MASK}", text)
    return _TOKEN.sub(lambda token: f"alias-{digest(token[0])[:6]}", text)


def masked_messages(connection: Connection, secrets: Collection[str]) -> list[Message]:
    heard = [message.data for message in connection.said_by("meter")]
    if connection.kind in ("http", "mqtt"):
        replies = iter([_masked_document(document, secrets) for document in heard])
    else:
        replies = iter(_masked_stream(heard))
    return [
        replace(
            message,
            data=next(replies) if message.speaker == "meter" else _masked_command(message.data),
            address=message.address and _masked_words(message.address),
        )
        for message in connection.messages
    ]


def _masked_command(data: bytes) -> bytes:
    # Latin-1 maps each byte to itself, so a binary command passes through.
    return _masked_words(data.decode("latin-1")).encode("latin-1")


def _masked_stream(chunks: list[bytes]) -> list[bytes]:
    """A secret may span reads, so they are masked as one, byte for byte, and cut where they were."""
    text = b"".join(chunks).decode("latin-1")
    for pattern in (_JSON_MEMBER, _NAMED_VALUE):
        text = pattern.sub(lambda match: match[1] + "*" * len(match[2]), text)
    if len(re.findall(r"[ -~\r\n\t]", text)) >= _TEXT_SHARE * len(text):
        text = _TOKEN.sub(lambda token: "*" * len(token[0]), text)
    masked, start = [], 0
    for chunk in chunks:
        masked.append(text[start : start + len(chunk)].encode("latin-1"))
        start += len(chunk)
    return masked


def _masked_document(content: bytes, secrets: Collection[str]) -> bytes:
    """A device's status can hold anything, so only text that could be part of a reading is kept."""
    document = parse(content)
    try:
        masked = _masked_value(document, secrets)
    except RecursionError:
        return MASK.encode()
    if masked == document:
        return content
    return (
        json.dumps(masked, ensure_ascii=True).encode() if isinstance(masked, dict | list) else MASK.encode()
    )


def _masked_value(value: Any, secrets: Collection[str]) -> Any:
    if isinstance(value, dict):
        return {
            _masked_key(key, secrets): MASK if _PRIVATE_MEMBER.search(key) else _masked_value(item, secrets)
            for key, item in value.items()
        }
    if isinstance(value, list):
        return [_masked_value(item, secrets) for item in value]
    if str(value).strip() in secrets or (isinstance(value, str) and not _could_be_read(value)):
        return MASK
    return value


def _masked_key(key: str, secrets: Collection[str]) -> str:
    return MASK if any(secret in key for secret in secrets) else _masked_words(key)


def _could_be_read(text: str) -> bool:
    if _NUMBER.fullmatch(text) or _ISO_TIME.fullmatch(text):
        return True
    return text in _NO_VALUE or state(text) is not None or unit_scale(text) is not None
