"""The owner's password, signed-in sessions, and the limit on attempts."""

import hashlib
import ipaddress
import math
import secrets
import threading
import time
import unicodedata

import argon2

from filestore.database import Database

MOST_ATTEMPTS = 5
ATTEMPT_SECONDS = 300
SESSION_SECONDS = 12 * 3600

_hasher = argon2.PasswordHasher()
_one_hash_at_a_time = threading.Lock()  # each takes 64 MiB, and strangers can ask for one


def hash_password(password: str) -> str:
    return _hasher.hash(_normalize(password))


class Accounts:
    def __init__(self, database: Database) -> None:
        self._database = database

    def set_password(self, password: str) -> None:
        """Also signs every browser out."""
        password_hash = hash_password(password)
        with self._database.writing() as connection:
            connection.execute("UPDATE owner SET password_hash = ?", (password_hash,))
            connection.execute("DELETE FROM sessions")
            connection.execute("DELETE FROM attempts")

    def claim_attempt(self, address: str) -> int:
        """Returns 0, or the seconds to wait. Counting first stops attempts made in parallel."""
        now, client = time.time(), _client(address)
        with self._database.writing() as connection:
            connection.execute("DELETE FROM attempts WHERE expires <= ?", (now,))
            count, earliest = connection.execute(
                "SELECT count(*), min(expires) FROM attempts WHERE client = ?", (client,)
            ).fetchone()
            if count >= MOST_ATTEMPTS:
                return math.ceil(float(earliest) - now)
            connection.execute(
                "INSERT INTO attempts VALUES (?, ?)", (client, now + ATTEMPT_SECONDS)
            )
        return 0

    def sign_in(self, address: str, password: str) -> str | None:
        """Returns a new session's token if the password is right."""
        with self._database.reading() as connection:
            (password_hash,) = connection.execute("SELECT password_hash FROM owner").fetchone()
        try:
            with _one_hash_at_a_time:
                _hasher.verify(password_hash, _normalize(password))
        except argon2.exceptions.VerifyMismatchError:
            return None
        token, now = secrets.token_urlsafe(32), time.time()
        with self._database.writing() as connection:
            connection.execute("DELETE FROM attempts WHERE client = ?", (_client(address),))
            connection.execute("DELETE FROM sessions WHERE expires <= ?", (now,))
            connection.execute(
                "INSERT INTO sessions VALUES (?, ?)", (_digest(token), now + SESSION_SECONDS)
            )
        return token

    def is_signed_in(self, token: str) -> bool:
        query = "SELECT 1 FROM sessions WHERE token_hash = ? AND expires > ?"
        with self._database.reading() as connection:
            return connection.execute(query, (_digest(token), time.time())).fetchone() is not None

    def sign_out(self, token: str) -> None:
        with self._database.writing() as connection:
            connection.execute("DELETE FROM sessions WHERE token_hash = ?", (_digest(token),))


def _normalize(password: str) -> str:
    # A terminal and a browser may spell the same accent differently.
    return unicodedata.normalize("NFC", password)


def _digest(token: str) -> bytes:
    return hashlib.sha256(token.encode()).digest()


def _client(address: str) -> str:
    """One IPv6 client holds a whole /64."""
    try:
        parsed = ipaddress.IPv6Address(address)
    except ValueError:
        return address
    return str(parsed.ipv4_mapped or ipaddress.IPv6Network((int(parsed), 64), strict=False))
