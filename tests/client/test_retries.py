"""The client behind a proxy that plays faults before it lets requests through to a real daemon."""

import contextlib
import email.utils
import http.server
import io
import json
import re
import socket
import threading
import time
import unittest
from unittest import mock

import quantd

from tests.support.daemon import ROOT, Daemon
from tests.support.text_graphs import ONE_LAYER

LOSE_REPLY, CUT_REPLY = "lose", "cut"


def problem(status, code, **headers):
    body = json.dumps({"status": status, "code": code, "detail": "because"}).encode()
    return status, {name.replace("_", "-"): value for name, value in headers.items()}, body


class Proxy(http.server.BaseHTTPRequestHandler):
    def relay(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.seen.append(self.headers)
        fault = self.server.faults.pop(0) if self.server.faults else None
        if isinstance(fault, tuple):
            status, headers, answer = fault
        else:
            reply = daemon.request(self.command, self.path.removeprefix("/prefix"), body, dict(self.headers))
            status, headers, answer = reply.status, {}, reply.body
        if fault != LOSE_REPLY:
            self.send_response(status)
            for name, value in {**headers, "Content-Length": len(answer)}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(answer[:5] if fault == CUT_REPLY else answer)

    do_GET = do_POST = do_DELETE = relay

    def log_message(self, *_):
        pass


def setUpModule():
    global daemon, proxy
    daemon = unittest.enterModuleContext(Daemon())
    proxy = unittest.enterModuleContext(http.server.HTTPServer(("127.0.0.1", 0), Proxy))
    threading.Thread(target=proxy.serve_forever).start()
    unittest.addModuleCleanup(proxy.shutdown)


class Retries(unittest.TestCase):
    def client(self, *faults, **settings):
        proxy.faults, proxy.seen, self.pauses = list(faults), [], []
        clock = mock.Mock(sleep=self.pauses.append, time=time.time)
        self.enterContext(mock.patch("quantd._transport.time", clock))
        return quantd.Client(f"127.0.0.1:{proxy.server_port}/prefix/", **settings)

    def test_honours_retry_after_in_seconds_and_as_a_date(self):
        date = email.utils.formatdate(time.time() + 300, usegmt=True)
        client = self.client(problem(429, "queue_full", Retry_After="7"), problem(503, "unavailable", Retry_After=date))
        self.assertEqual(client.rewrite(ONE_LAYER).report["summary"]["layers"], 1)
        self.assertEqual(self.pauses[0], 7)
        self.assertTrue(200 < self.pauses[1] <= 300, self.pauses)

    def test_pauses_grow_and_the_last_refusal_is_raised(self):
        client = self.client(*[problem(429, "queue_full", Retry_After="soon")] * 9, retries=4)
        self.assertRaises(quantd.QueueFullError, client.submit, ONE_LAYER)
        self.assertEqual((len(proxy.seen), self.pauses), (5, sorted(self.pauses)))
        self.assertGreaterEqual(self.pauses[-1], 1)

    def test_does_not_wait_longer_than_its_timeout(self):
        client = self.client(problem(503, "unavailable", Retry_After="86400"))
        self.assertRaises(quantd.UnavailableError, client.rewrite, ONE_LAYER)
        self.assertEqual(self.pauses, [])

    def test_a_lost_reply_makes_no_second_job(self):
        client = self.client(LOSE_REPLY, CUT_REPLY, (502, {}, b"Bad Gateway"))
        before = {job.id for job in quantd.Client(daemon.url).jobs()}
        job = client.submit(ONE_LAYER)
        self.assertEqual(len(proxy.seen), 4)
        self.assertEqual({each.id for each in client.jobs()} - before, {job.id})
        self.assertNotEqual(client.submit(ONE_LAYER).id, job.id)

    def test_a_lost_reply_to_delete_is_no_error(self):
        job = quantd.Client(daemon.url).submit(ONE_LAYER)
        client = self.client(LOSE_REPLY)
        client.delete(job)
        self.assertRaises(quantd.NotFoundError, client.delete, job)

    def test_wait_outlasts_faults_and_polls_until_the_end(self):
        job = quantd.Client(daemon.url).submit(ONE_LAYER)
        running = (200, {}, json.dumps({"id": job.id, "state": "running", "newer_field": 1}).encode())
        client = self.client(running, LOSE_REPLY, running, problem(503, "unavailable"))
        self.assertEqual(client.wait(job), client.rewrite(ONE_LAYER))

    def test_wait_gives_up_at_its_timeout(self):
        client = self.client((200, {}, b'{"id": "a", "state": "queued"}'), problem(409, "not_finished"))
        self.assertRaises(quantd.NotFinishedError, client.wait, "a", timeout=0)

    def test_wait_draws_progress_only_on_a_terminal_and_wipes_it(self):
        running = {"id": "a", "state": "running", "progress": {"stage": "calibrating", "fraction": 0.5}}
        failed = {"id": "a", "state": "failed", "error": {"code": "internal"}}
        for is_terminal, drawn in ((True, r"^\r\[#{15} {15}\]  50% calibrating\r +\r$"), (False, "^$")):
            client = self.client(*((200, {}, json.dumps(job).encode()) for job in (running, failed)))
            with contextlib.redirect_stderr(io.StringIO()) as screen:
                screen.isatty = mock.Mock(return_value=is_terminal)
                self.assertRaises(quantd.InternalError, client.wait, "a")
            self.assertRegex(screen.getvalue(), drawn)

    def test_a_refusal_shows_its_remedy(self):
        remedy = {"text": "Start the model after its audio front end", "options": {"inputs": "Mfcc"}}
        body = json.dumps({"code": "unsupported_graph", "detail": "because", "remedy": remedy}).encode()
        with self.assertRaisesRegex(quantd.UnsupportedGraphError, r"front end \(inputs='Mfcc'\)") as caught:
            self.client((422, {}, body)).rewrite(ONE_LAYER)
        self.assertEqual(caught.exception.remedy, remedy)

    def test_every_documented_code_has_an_exception_and_is_not_retried(self):
        cells = re.findall(r"^\| [45]\d\d[^|]*\|([^|]*)", (ROOT / "docs/reference.md").read_text(), re.M)
        kinds = set()
        for code in re.findall(r"\w+", " ".join(cells)):
            with self.subTest(code), self.assertRaises(quantd.RefusedError) as caught:
                self.client(problem(422, code)).rewrite(ONE_LAYER)
            kinds.add(type(caught.exception))
        self.assertEqual(kinds, set(quantd.RefusedError.__subclasses__()))
        self.assertLessEqual({kind.__name__ for kind in kinds}, set(quantd.__all__))

    def test_a_newer_code_is_still_a_refusal(self):
        with self.assertRaises(quantd.RefusedError) as caught:
            self.client(problem(422, "from_the_future")).rewrite(ONE_LAYER)
        self.assertEqual(caught.exception.code, "from_the_future")

    def test_another_server_is_named_as_such(self):
        for reply in ((200, {}, b"<html>"), (404, {}, b'{"code": 404}'), (302, {"Location": "/prefix/healthz"}, b"")):
            with self.subTest(reply), self.assertRaisesRegex(quantd.UnreachableError, "not as quantd does"):
                self.client(reply).rewrite(ONE_LAYER)

    def test_no_daemon_and_a_silent_one(self):
        self.client()
        with socket.socket() as unanswered:
            unanswered.bind(("127.0.0.1", 0))
            client = quantd.Client(f"http://127.0.0.1:{unanswered.getsockname()[1]}", retries=2, timeout=0.05)
            self.assertRaisesRegex(quantd.UnreachableError, "quantd serve", client.rewrite, ONE_LAYER)
            unanswered.listen()
            self.assertRaisesRegex(quantd.UnreachableError, "timed out", client.rewrite, ONE_LAYER)
        self.assertEqual(len(self.pauses), 2)

    def test_refuses_bad_settings_without_showing_secrets(self):
        for settings in (dict(url="ftp://127.0.0.1"), dict(url="http://me:secret@127.0.0.1"), dict(token="secret\nx")):
            with self.subTest(settings), self.assertRaises(ValueError) as caught:
                quantd.Client(**settings)
            self.assertNotIn("secret", str(caught.exception))
