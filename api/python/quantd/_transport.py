"""HTTP with retries. Goes straight to the daemon: it uses no proxy and follows no redirect."""

from __future__ import annotations

import contextlib
import email.utils
import http.client
import json
import random
import ssl
import time
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

from ._upload import Upload
from .errors import QuantdError, UnreachableError, _refusal

_TRANSIENT = (429, 502, 503, 504)
_FIRST_PAUSE, _LONGEST_PAUSE = 0.25, 30.0


@dataclass(frozen=True)
class Reply:
    url: str
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    def json(self, key: str, kind: type = object) -> dict[str, Any]:
        """The body, which must be a JSON object that has `key` of this kind."""
        with contextlib.suppress(ValueError):
            value = json.loads(self.body)
            if isinstance(value, dict) and key in value and isinstance(value[key], kind):
                return value
        raise UnreachableError(f"{self.url} answered {self.status}, but not as quantd does: {self.body[:200]!r}")

    def error(self) -> QuantdError:
        try:
            return _refusal(self.json("code", str), self.headers["X-Request-Id"])
        except UnreachableError as error:
            return error

    def retry_after(self) -> float:
        """In seconds, whether the header has those or a date; 0 without one."""
        text = self.headers.get("Retry-After", "").strip()
        if text.isdecimal():
            return float(text)
        date = email.utils.parsedate_tz(text)
        return email.utils.mktime_tz(date) - time.time() if date else 0.0


class Transport:
    def __init__(self, url: str, token: str, timeout: float, retries: int, ca_file: str | None) -> None:
        parts = urlsplit(url if "://" in url else "http://" + url)
        if parts.scheme not in ("http", "https") or not parts.hostname or "@" in parts.netloc:
            raise ValueError("the daemon's URL must look like http://HOST:PORT or https://HOST")
        if not (token.isascii() and token.isprintable()):
            raise ValueError("the token must be one line of ASCII")
        self._host, self._prefix = parts.netloc, parts.path.rstrip("/")
        self._tls = ssl.create_default_context(cafile=ca_file) if parts.scheme == "https" else None
        self._headers = {"Authorization": "Bearer " + token} if token else {}
        self._retries = retries
        self.url = f"{parts.scheme}://{self._host}{self._prefix}"
        self.timeout = timeout

    def send(
        self,
        method: str,
        target: str,
        upload: Upload | None = None,
        headers: dict[str, str] | None = None,
    ) -> Reply:
        """Returns a 2xx reply, or raises. The request must be safe to make more than once."""
        headers = {**self._headers, **(upload.headers if upload else {}), **(headers or {})}
        attempt = 0
        while True:
            pause = min(_FIRST_PAUSE * 2**attempt, _LONGEST_PAUSE) * random.uniform(0.5, 1)
            try:
                reply = self._exchange(method, target, upload, headers)
            except (OSError, http.client.HTTPException) as cause:
                transient = isinstance(cause, (ConnectionError, http.client.IncompleteRead))
                advice = ": start `quantd serve`, or set QUANTD_URL" if transient else ""
                error: QuantdError = UnreachableError(f"no answer from {self.url} ({cause}){advice}")
            else:
                # An earlier attempt at a DELETE may have worked, though its reply was lost.
                if reply.status < 300 or (method == "DELETE" and attempt and reply.status == 404):
                    return reply
                pause = max(pause, reply.retry_after())
                transient = reply.status in _TRANSIENT and reply.retry_after() <= self.timeout
                error = reply.error()
            if not transient or attempt >= self._retries:
                raise error
            time.sleep(pause)
            attempt += 1

    def _exchange(self, method: str, target: str, upload: Upload | None, headers: dict[str, str]) -> Reply:
        connection = (
            http.client.HTTPSConnection(self._host, timeout=self.timeout, context=self._tls)
            if self._tls
            else http.client.HTTPConnection(self._host, timeout=self.timeout)
        )
        with contextlib.closing(connection):
            connection.connect()
            # A server that refuses a body may hang up before it has all of it, and still say why.
            with contextlib.suppress(ConnectionError):
                connection.request(method, self._prefix + target, upload, headers)
            reply = connection.getresponse()
            return Reply(self.url, reply.status, reply.headers, reply.read())
