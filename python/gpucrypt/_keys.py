"""The keys of encrypted files: Tink's JSON keysets, Tink's handles, and 32 raw bytes.

No message here may quote a key file, since any part of it could be key material.
"""

import base64
import dataclasses
import json
import os
import sys
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias

from gpucrypt._context import TAG_SIZE
from gpucrypt._memory import as_bytes

if TYPE_CHECKING:
    from typing_extensions import Buffer

NONCE_PREFIX_SIZE = 7

_RAW_SIZE = 32
_LARGEST_KEY_FILE = 1 << 20
_LARGEST_SEGMENT = 16 << 20
_TYPE_URL = "type.googleapis.com/google.crypto.tink.AesGcmHkdfStreamingKey"
_DIGESTS = {1: "SHA1", 3: "SHA256", 4: "SHA512"}  # by Tink's HashType
_ENABLED = ("ENABLED", 1)
_NOT_ENABLED = ("DISABLED", 2, "DESTROYED", 3)


@dataclasses.dataclass(frozen=True)
class StreamingKey:
    """Tink's AesGcmHkdfStreamingKey. The defaults are those of AES256_GCM_HKDF_1MB."""

    material: bytes = dataclasses.field(repr=False)
    segment_size: int = 1 << 20
    aes_key_size: int = 32
    digest: str = "SHA256"

    @property
    def header_size(self) -> int:
        return 1 + self.aes_key_size + NONCE_PREFIX_SIZE


@dataclasses.dataclass(frozen=True)
class Keyset:
    """What load_key() returns. Writers use the primary key, and readers try every enabled one."""

    _primary: StreamingKey | None
    _enabled: tuple[StreamingKey, ...]

    def __repr__(self) -> str:
        return f"<gpucrypt.Keyset of {len({key.material for key in self._enabled})} enabled>"


class TinkHandle(Protocol):
    def keyset_info(self) -> Any: ...


Key: TypeAlias = "Keyset | Buffer | TinkHandle"


def load_key(path: str | os.PathLike[str]) -> Keyset:
    """Reads a Tink JSON keyset, such as `gpucrypt keygen` writes, or a file of 32 raw bytes."""
    with open(path, "rb") as file:
        contents = file.read(_LARGEST_KEY_FILE + 1)
    try:
        return _raw_keyset(contents) if len(contents) == _RAW_SIZE else _json_keyset(contents)
    except ValueError as error:
        raise ValueError(f"cannot use {os.fspath(path)!r} as a key: {error}") from None


def as_keyset(key: Any) -> Keyset:
    if isinstance(key, Keyset):
        return key
    if isinstance(key, str | os.PathLike):
        raise TypeError("the key must be bytes or a keyset: read a key file with load_key(path)")
    tink = sys.modules.get("tink")
    if tink is not None and isinstance(key, tink.KeysetHandle):
        from tink import json_proto_keyset_format, secret_key_access

        text = json_proto_keyset_format.serialize(key, secret_key_access.TOKEN)
        return _json_keyset(text.encode())
    material = as_bytes(key, "key")
    if len(material) != _RAW_SIZE:
        raise ValueError(
            f"a file takes a key of {_RAW_SIZE} bytes, not {len(material)}, "
            "or a keyset from load_key(path)"
        )
    return _raw_keyset(material)


def primary_key(key: Key) -> StreamingKey:
    primary = as_keyset(key)._primary
    if primary is None:
        raise ValueError("the keyset's primary key is missing, disabled or not AES-GCM-HKDF")
    return primary


def _raw_keyset(material: bytes) -> Keyset:
    # Raw bytes don't say which of Tink's two AES-256 templates they came from.
    primary = StreamingKey(material)
    return Keyset(primary, (primary, StreamingKey(material, segment_size=4096)))


def _json_keyset(contents: bytes) -> Keyset:
    document = _parse_json(contents)
    if _member(document, "encryptedKeyset", "encrypted_keyset") is not None:
        raise ValueError("the keyset is encrypted: open it with Tink, and pass the handle")
    entries = _member(document, "key")
    if not isinstance(entries, list):
        raise ValueError('it is JSON, but lacks the "key" list of a Tink keyset')
    primary_id = _key_id(_member(document, "primaryKeyId", "primary_key_id"))
    primaries: list[StreamingKey] = []
    others: list[StreamingKey] = []
    for number, entry in enumerate(entries, 1):
        try:
            if key := _enabled_key(entry):
                is_primary = _key_id(_member(entry, "keyId", "key_id")) == primary_id
                (primaries if is_primary else others).append(key)
        except ValueError as error:
            raise ValueError(f"key {number} of the keyset: {error}") from None
    if len(primaries) > 1:
        raise ValueError("several keys have the primary key's ID")
    if not primaries and not others:
        raise ValueError("the keyset has no enabled key of Tink's AES-GCM-HKDF streaming type")
    return Keyset(primaries[0] if primaries else None, (*primaries, *reversed(others)))


def _parse_json(contents: bytes) -> object:
    if len(contents) > _LARGEST_KEY_FILE:
        raise ValueError("it is larger than 1 MiB")
    try:
        return json.loads(contents)
    except json.JSONDecodeError as error:
        if error.doc.lstrip().startswith("{"):
            place = f"line {error.lineno}, column {error.colno}"
            raise ValueError(f"its JSON is malformed at {place}") from None
    except (ValueError, RecursionError):
        pass
    if contents[_RAW_SIZE:] in (b"\n", b"\r\n"):
        raise ValueError(f"it has a line end after its {_RAW_SIZE} bytes")
    raise ValueError(f"its {len(contents)} bytes are neither a Tink JSON keyset nor 32 raw bytes")


def _member(value: object, *spellings: str) -> Any:
    if not isinstance(value, dict):
        raise ValueError("it is JSON, but not in the form of a Tink keyset")
    return next((value[name] for name in spellings if name in value), None)


def _key_id(value: object) -> int:
    """Protobuf's JSON leaves out a zero and may quote a number. Old Tink wrote IDs with a sign."""
    try:
        return int(str(value or 0)) % (1 << 32)
    except ValueError:
        raise ValueError("a key ID is not a whole number") from None


def _enabled_key(entry: object) -> StreamingKey | None:
    status = _member(entry, "status")
    if status in _NOT_ENABLED:
        return None
    if status not in _ENABLED:
        raise ValueError("its status is not ENABLED, DISABLED or DESTROYED")
    data = _member(entry, "keyData", "key_data")
    if _member(data, "typeUrl", "type_url") != _TYPE_URL:
        return None
    try:
        text = _member(data, "value")
        message = base64.b64decode(text + "=" * (-len(text) % 4), b"-_", validate=True)
    except (TypeError, ValueError):
        raise ValueError("its value is not base64") from None
    return _streaming_key(message)


def _streaming_key(message: bytes) -> StreamingKey:
    """The field numbers are those of Tink's aes_gcm_hkdf_streaming.proto."""
    numbers, strings = _protobuf_fields(message)
    parameters, _ = _protobuf_fields(strings.get(2, b""))
    if numbers.get(1, 0) != 0:
        raise ValueError("its version is not 0")
    if parameters.get(3) not in _DIGESTS:
        raise ValueError("its hash is not SHA-1, SHA-256 or SHA-512")
    key = StreamingKey(
        strings.get(3, b""), parameters.get(1, 0), parameters.get(2, 0), _DIGESTS[parameters[3]]
    )
    if key.aes_key_size not in (16, 32):
        raise ValueError("it is for neither AES-128 nor AES-256")
    if len(key.material) < key.aes_key_size:
        raise ValueError("it is shorter than the AES key that it derives")
    if not key.header_size + TAG_SIZE < key.segment_size <= _LARGEST_SEGMENT:
        raise ValueError("its segments are too small to hold data, or larger than 16 MiB")
    return key


def _protobuf_fields(message: bytes) -> tuple[dict[int, int], dict[int, bytes]]:
    """A message's integer fields and its length-delimited ones. Tink's key has no other kind."""
    numbers, strings, position = {}, {}, 0
    while position < len(message):
        tag, position = _varint(message, position)
        value, position = _varint(message, position)
        field, wire_type = divmod(tag, 8)
        if wire_type == 0:
            numbers[field] = value
        elif wire_type == 2 and position + value <= len(message):
            strings[field] = message[position : position + value]
            position += value
        else:
            raise ValueError("its value is damaged")
    return numbers, strings


def _varint(message: bytes, position: int) -> tuple[int, int]:
    value = 0
    for index, byte in enumerate(message[position : position + 10]):
        value |= (byte & 0x7F) << 7 * index
        if byte < 0x80:
            return value, position + index + 1
    raise ValueError("its value is damaged")
