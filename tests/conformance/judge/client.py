"""Calls POST /v1/rewrite and /v1/inspect."""

import json
import urllib.error
import urllib.parse
import urllib.request
import uuid

DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


class Refused(Exception):
    def __init__(self, status, problem):
        super().__init__(f"{status} {problem.get('code')}: {problem.get('detail')}")
        self.status, self.code = status, problem.get("code")


def rewrite(url, model, ranges=None, **options):
    """Returns the rewritten model's bytes. With ranges, the request is a multipart form."""
    body, kind = model, "application/octet-stream"
    if ranges is not None:
        boundary = uuid.uuid4().hex
        parts = {"model": model, "ranges": json.dumps(ranges).encode()}
        body = (
            b"".join(
                f'--{boundary}\r\nContent-Disposition: form-data; name="{name}"; filename="{name}"\r\n\r\n'.encode()
                + data
                + b"\r\n"
                for name, data in parts.items()
            )
            + f"--{boundary}--\r\n".encode()
        )
        kind = "multipart/form-data; boundary=" + boundary
    request = urllib.request.Request(
        f"{url}/v1/rewrite?{urllib.parse.urlencode(options)}", body, {"Content-Type": kind}
    )
    try:
        with DIRECT.open(request, timeout=300) as reply:
            return reply.read()
    except urllib.error.HTTPError as error:
        raise Refused(error.code, json.load(error)) from None


def inspect(url, data, **options):
    """The report alone."""
    query = urllib.parse.urlencode(options)
    with DIRECT.open(f"{url}/v1/inspect?{query}", data, timeout=300) as reply:
        return json.load(reply)
