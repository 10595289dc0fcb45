"""The least that a server with little memory can do: spool the upload to a file, and send that back.

python echo.py PORT
"""

import sys
import tempfile
from http.server import BaseHTTPRequestHandler, HTTPServer


class Echo(BaseHTTPRequestHandler):
    def do_POST(self):
        size = left = int(self.headers["Content-Length"])
        buffer = memoryview(bytearray(1 << 20))
        with tempfile.TemporaryFile(buffering=0) as spool:
            while left:
                left -= spool.write(buffer[: self.rfile.readinto(buffer[:left])])
            self.send_response(200)
            self.send_header("Content-Length", str(size))
            self.end_headers()
            spool.seek(0)
            self.connection.sendfile(spool)


HTTPServer(("127.0.0.1", int(sys.argv[1])), Echo).serve_forever()
