"""The header of a safetensors file.

    | N | JSON header | data |
      8       N

N is little-endian. The header maps each tensor's name to its dtype, shape and data_offsets, and
"__metadata__" to strings. The tensors are in C order, and cover the data with no gap or overlap.
"""

import json
import math
import reprlib
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from gpucrypt._errors import Error
from gpucrypt._reader import EncryptedReader

LARGEST_HEADER = 100_000_000  # the format's own limit
METADATA = "__metadata__"

_LENGTH_SIZE = 8
_MOST_DIMENSIONS = 64  # as in NumPy


class FormatError(Error, ValueError):
    """The file is authentic, but what was encrypted is no valid safetensors file."""


class Dtype(NamedTuple):
    bits: int
    name: str | None
    """What PyTorch and NumPy call it. NumPy has some only through the ml_dtypes package."""


# The safetensors package stores tensors in this order, which aligns each to its element's size.
DTYPES = {
    "U64": Dtype(64, "uint64"),
    "I64": Dtype(64, "int64"),
    "F64": Dtype(64, "float64"),
    "C64": Dtype(64, "complex64"),
    "F32": Dtype(32, "float32"),
    "U32": Dtype(32, "uint32"),
    "I32": Dtype(32, "int32"),
    "BF16": Dtype(16, "bfloat16"),
    "F16": Dtype(16, "float16"),
    "U16": Dtype(16, "uint16"),
    "I16": Dtype(16, "int16"),
    "F8_E5M2FNUZ": Dtype(8, "float8_e5m2fnuz"),
    "F8_E4M3FNUZ": Dtype(8, "float8_e4m3fnuz"),
    "F8_E8M0": Dtype(8, "float8_e8m0fnu"),
    "F8_E4M3": Dtype(8, "float8_e4m3fn"),
    "F8_E5M2": Dtype(8, "float8_e5m2"),
    "I8": Dtype(8, "int8"),
    "U8": Dtype(8, "uint8"),
    "F6_E3M2": Dtype(6, None),
    "F6_E2M3": Dtype(6, None),
    "F4": Dtype(4, "float4_e2m1fn_x2"),
    "BOOL": Dtype(8, "bool"),
}


class Entry(NamedTuple):
    dtype: str
    shape: tuple[int, ...]
    """In values, even where several share a byte."""
    start: int
    """From the start of the data."""
    size: int


class Header(NamedTuple):
    entries: dict[str, Entry]
    """In the order of their data."""
    metadata: dict[str, str] | None
    data_start: int


def read_header(reader: EncryptedReader) -> Header:
    """Leaves `reader`, which must be at its start, at the start of the data."""
    length = int.from_bytes(reader.read(_LENGTH_SIZE), "little")
    first = reader.read(1)
    if length == 0 or not (first == b"{" or first.isspace()):
        raise FormatError("the plaintext is not a safetensors file")
    if length > LARGEST_HEADER:
        raise FormatError(f"the header claims {length} bytes; the limit is {LARGEST_HEADER}")
    if length > reader.size - _LENGTH_SIZE:
        raise FormatError(f"the header claims {length} bytes, which is more than the file has")
    return parse_header(first + reader.read(length - 1), reader.size - _LENGTH_SIZE - length)


def parse_header(text: bytes, data_size: int) -> Header:
    try:
        fields = json.loads(text.decode(), object_pairs_hook=_without_duplicates)
    except FormatError:
        raise
    except (ValueError, RecursionError) as error:
        raise FormatError(f"the header is not valid JSON: {error}") from None
    if not isinstance(fields, dict):
        raise FormatError("the header is not a JSON object")
    metadata = fields.pop(METADATA, None)
    if metadata is not None and not _maps_strings_to_strings(metadata):
        raise FormatError("the header's metadata must map strings to strings")
    entries = [(name, _parse_entry(name, entry)) for name, entry in fields.items()]
    entries.sort(key=lambda item: (item[1].start, item[1].size))
    end = 0
    for name, entry in entries:
        if entry.start != end:
            fault = "overlaps another" if entry.start < end else "follows a gap in the data"
            raise _bad_tensor(name, fault)
        end += entry.size
        if end > data_size:
            raise _bad_tensor(name, "lies outside the file")
    if end != data_size:
        raise FormatError(f"{data_size - end} bytes after the last tensor belong to none")
    return Header(dict(entries), metadata, _LENGTH_SIZE + len(text))


def make_header(
    tensors: Iterable[tuple[str, str, tuple[int, ...]]], metadata: Mapping[str, str] | None
) -> tuple[bytes, list[str]]:
    """Takes each tensor's name, dtype and shape. Returns the header and the order of the data."""
    fields: dict[str, Any] = {}
    if metadata is not None:
        if not _maps_strings_to_strings(metadata):
            raise TypeError("the metadata must map strings to strings")
        fields[METADATA] = dict(metadata)
    rank = {dtype: index for index, dtype in enumerate(DTYPES)}
    order, end = [], 0
    for name, dtype, shape in sorted(tensors, key=lambda tensor: (rank[tensor[1]], tensor[0])):
        start, end = end, end + math.prod(shape) * DTYPES[dtype].bits // 8
        fields[name] = {"dtype": dtype, "shape": shape, "data_offsets": (start, end)}
        order.append(name)
    text = json.dumps(fields, ensure_ascii=False, separators=(",", ":")).encode()
    text += b" " * (-len(text) % 8)
    if len(text) > LARGEST_HEADER:
        raise ValueError(f"the header would have {len(text)} bytes; the limit is {LARGEST_HEADER}")
    return len(text).to_bytes(_LENGTH_SIZE, "little") + text, order


def _parse_entry(name: str, entry: Any) -> Entry:
    try:
        dtype, shape, (start, stop) = entry["dtype"], entry["shape"], entry["data_offsets"]
    except (KeyError, TypeError, ValueError):
        raise _bad_tensor(name, "needs a dtype, a shape and two data_offsets") from None
    if not isinstance(dtype, str) or dtype not in DTYPES:
        raise _bad_tensor(name, f"has the unknown dtype {reprlib.repr(dtype)}")
    if not (_is_count(start) and _is_count(stop) and start <= stop):
        raise _bad_tensor(name, "has malformed data_offsets")
    if not (isinstance(shape, list) and len(shape) <= _MOST_DIMENSIONS):
        raise _bad_tensor(name, f"needs a shape of at most {_MOST_DIMENSIONS} dimensions")
    bits = DTYPES[dtype].bits
    # The strides of an empty tensor can overflow too, so its zeros are left out.
    if not (all(map(_is_count, shape)) and _is_count(bits * math.prod(filter(None, shape)))):
        raise _bad_tensor(name, f"has the impossible shape {reprlib.repr(shape)}")
    if bits * math.prod(shape) != 8 * (stop - start):
        raise _bad_tensor(name, f"has {stop - start} bytes, which is not {dtype} of shape {shape}")
    return Entry(dtype, tuple(shape), start, stop - start)


def _is_count(value: object) -> bool:
    return type(value) is int and 0 <= value < 1 << 63


def _maps_strings_to_strings(value: object) -> bool:
    return isinstance(value, Mapping) and all(
        isinstance(text, str) for pair in value.items() for text in pair
    )


def _without_duplicates(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Parsers differ on which of two equal names counts, so a checker could be shown another."""
    fields = dict(pairs)
    if len(fields) != len(pairs):
        raise FormatError("the header has the same name twice")
    return fields


def _bad_tensor(name: str, fault: str) -> FormatError:
    return FormatError(f"tensor {name[:200]!r} {fault}")
