"""Names, sizes and ranges, between HTTP's spelling and ours."""

import re
import unicodedata
from urllib.parse import quote, unquote_to_bytes

from werkzeug.exceptions import BadRequest, RequestedRangeNotSatisfiable
from werkzeug.http import parse_range_header

_LONGEST_NAME = 255
_UNITS = ("bytes", "KiB", "MiB", "GiB", "TiB")


def parse_name(header: str) -> str:
    """Reads a name in UTF-8, percent-encoded or not. It never becomes a path."""
    try:
        name = unquote_to_bytes(header.encode("latin-1")).decode()
    except UnicodeError:
        raise BadRequest("The file's name is not UTF-8.") from None
    if not 1 <= len(name) <= _LONGEST_NAME:
        raise BadRequest(f"X-File-Name must hold a name of 1 to {_LONGEST_NAME} characters.")
    if any(unicodedata.category(character) == "Cc" for character in name):
        raise BadRequest("The file's name holds a control character.")
    return name


def content_disposition(name: str) -> str:
    name = re.sub(r"[/\\]", "_", name)
    plain = re.sub(r"[^A-Za-z0-9._ -]", "_", name)
    return f"attachment; filename=\"{plain}\"; filename*=UTF-8''{quote(name, safe='')}"


def byte_range(header: str | None, size: int) -> tuple[int, int] | None:
    """The start and stop that a Range header asks for, or None for the whole file.

    As RFC 9110 allows, a header that is malformed or names several ranges is ignored.
    """
    if header and re.fullmatch(r"bytes=\s*-0+\s*", header):  # Werkzeug takes it for "0-"
        raise RequestedRangeNotSatisfiable(size)
    parsed = parse_range_header(header)
    if parsed is None or parsed.units != "bytes" or len(parsed.ranges) != 1 or size == 0:
        return None
    start, stop, _ = slice(*parsed.ranges[0]).indices(size)
    if start >= stop:
        raise RequestedRangeNotSatisfiable(size)
    return start, stop


def parse_size(text: str) -> int:
    match = re.fullmatch(r"\s*(\d+(?:\.\d+)?)\s*(?:([KMGT])(?:iB)?)?\s*", text, re.IGNORECASE)
    if match is None:
        raise ValueError(f"{text!r} is not a size such as 500M or 16GiB")
    return int(float(match[1]) * 1024 ** " KMGT".index((match[2] or " ").upper()))


def format_size(size: int) -> str:
    power = 0
    while round(size / 1024**power, 1) >= 1024 and power < len(_UNITS) - 1:
        power += 1
    if power == 0:
        return "1 byte" if size == 1 else f"{size} bytes"
    return f"{size / 1024**power:.1f} {_UNITS[power]}"
