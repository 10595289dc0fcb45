"""A proxy before one of the tests' servers, for faults that the server cannot be made to show."""

import http.server
import threading


class Proxy(http.server.ThreadingHTTPServer):
    """`meddle(request, forward)` answers each request, whose body it may change first.

    It returns the status, the body and optionally headers, or None to hang up. forward() gives the server's answer."""

    def __init__(self, server, meddle, tls=None, keep_alive=False):
        class Handler(http.server.BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1" if keep_alive else "HTTP/1.0"

            def answer(self):
                self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))

                def forward():
                    reply = server.request(self.command, self.path, self.body or None, self.headers)
                    return reply.status, reply.body

                if answer := meddle(self, forward):
                    self.reply(*answer)

            def reply(self, status, body, headers=()):
                self.send_response(status)
                for name, value in {"Content-Length": len(body), **dict(headers)}.items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(body)

            do_GET = do_POST = do_PUT = do_DELETE = answer

            def log_message(self, *_):
                pass

        super().__init__(("127.0.0.1", 0), Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=[0.05]).start()

    def handle_error(self, *_):
        """Tests kill the caller in the middle of a call."""

    def __exit__(self, *details):
        self.shutdown()
        super().__exit__(*details)
