"""A small client for scripts, over the standard library."""

import contextlib
import http.client
import json
import re
import ssl
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple
from urllib.parse import quote, urlencode, urlsplit

Body = bytes | Iterable[bytes | memoryview] | None


class Reply(NamedTuple):
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    def expect(self, status: int) -> "Reply":
        if self.status != status:
            raise http.client.HTTPException(f"{self.status}: {self.body.decode(errors='replace')}")
        return self


class Client:
    """Threads may share one once it has signed in."""

    def __init__(self, url: str, tls: ssl.SSLContext | None = None) -> None:
        self._url = urlsplit(url)
        self._tls = tls
        self.headers: dict[str, str] = {}

    def connect(self) -> http.client.HTTPConnection:
        if self._url.scheme == "https":
            return http.client.HTTPSConnection(self._url.netloc, timeout=120, context=self._tls)
        return http.client.HTTPConnection(self._url.netloc, timeout=120)

    @contextlib.contextmanager
    def stream(
        self, method: str, path: str, body: Body = None, headers: Mapping[str, str] | None = None
    ) -> Iterator[http.client.HTTPResponse]:
        with contextlib.closing(self.connect()) as connection:
            # A server that refuses an upload answers early and stops reading.
            with contextlib.suppress(BrokenPipeError, ConnectionResetError):
                connection.request(method, path, body, {**self.headers, **(headers or {})})
            with connection.getresponse() as response:
                if cookie := response.getheader("Set-Cookie"):
                    self.headers["Cookie"] = cookie.partition(";")[0]
                yield response

    def request(
        self, method: str, path: str, body: Body = None, headers: Mapping[str, str] | None = None
    ) -> Reply:
        with self.stream(method, path, body, headers) as response:
            return Reply(response.status, response.headers, response.read())

    def try_password(self, password: str) -> Reply:
        self._take_csrf_token()
        form = {"Content-Type": "application/x-www-form-urlencoded"}
        return self.request("POST", "/sign-in", urlencode({"password": password}).encode(), form)

    def sign_in(self, password: str) -> "Client":
        self.try_password(password).expect(303)
        self._take_csrf_token()
        return self

    def get_json(self, path: str) -> Any:
        reply = self.request("GET", path, None, {"Accept": "application/json"})
        return json.loads(reply.expect(200).body)

    def upload(self, name: str, body: Body, size: int) -> str:
        """Returns the path of the new file."""
        headers = {"X-File-Name": quote(name), "Content-Length": str(size)}
        return self.request("POST", "/files", body, headers).expect(201).headers["Location"]

    def delete(self, path: str) -> None:
        self.request("POST", f"{path}/delete").expect(303)

    def _take_csrf_token(self) -> None:
        page = self.request("GET", "/sign-in").expect(200).body.decode()
        self.headers["X-CSRF-Token"] = re.findall(r'name="csrf" value="([^"]+)"', page)[0]
