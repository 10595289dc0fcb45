"""--max-total-memory, and the memory that the process really holds."""

import gzip
import resource
import socket
import unittest
from concurrent.futures import ThreadPoolExecutor

from tests.http import models
from tests.http.models import SMALL, rewritten
from tests.http.served import SANITIZED, Case, memory, watch_memory
from tests.support.daemon import wait_until

MIB = 1 << 20
HELD = "quantd_memory_held_bytes"
PROCESS = 8 * MIB  # allowed for what the budget does not count, such as connections and SQLite's cache


def large():
    """Small to send. Its result is about 9 MiB, and its rewrite needs several times that."""
    return gzip.compress(models.chain(600), 1)


class Budget(Case):
    def ask_without_reading(self, daemon, model):
        client = self.connect(daemon)
        client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 16)
        client.begin("POST", "/v1/rewrite", len(model)).sendall(model)
        client.recv(1, socket.MSG_PEEK)
        return client

    def fill_with_unread_replies(self, daemon):
        readers = []
        while (client := self.ask_without_reading(daemon, large())).recv(12, socket.MSG_PEEK).endswith(b"200"):
            readers.append(client)
            self.assertLess(len(readers), 20)
        self.assert_problem(client.reply(), 429, "queue_full", "--max-total-memory")
        return readers

    def test_an_unread_reply_holds_its_bytes_and_an_idle_daemon_none(self):
        daemon = self.serve()
        at_start, expected = memory(daemon), rewritten(large())
        readers = [self.ask_without_reading(daemon, large()) for _ in range(4)]
        replies = len(readers) * len(expected)
        self.assertGreater(daemon.metrics()[HELD], replies)
        self.assertLess(daemon.metrics()[HELD], replies * 1.1 + 24 * MIB)
        for client in readers:
            self.assertEqual(client.reply().body, expected)
        daemon.wait_for_metric(HELD, 0)
        if not SANITIZED:
            wait_until(lambda: memory(daemon) < at_start + 2 * MIB, "the memory to be given back")

    def test_while_the_budget_is_taken_a_request_is_refused_and_a_job_waits(self):
        daemon = self.serve("--max-total-memory", "64MiB", "--max-attempts", "1")
        readers = self.fill_with_unread_replies(daemon)
        self.assertGreater(len(readers), 1)
        self.assertEqual(daemon.post("/v1/rewrite", SMALL).body, rewritten(SMALL))
        path = daemon.submit(large())
        reason = wait_until(lambda: daemon.get(path).json()["last_error"], "a first attempt")
        self.assertIn("--max-total-memory", reason["detail"])

        for client in readers:
            client.close()
        job = daemon.wait(path)
        self.assertEqual((job["state"], job["last_error"]), ("succeeded", None))
        self.assertEqual(daemon.get(f"{path}/model").body, rewritten(large()))

    def test_what_can_never_fit_is_refused_for_good(self):
        daemon = self.serve("--max-total-memory", "8MiB")
        self.assert_problem(daemon.post("/v1/rewrite", large()), 422, "limit_exceeded", "--max-total-memory")
        self.assertEqual(daemon.wait(daemon.submit(large()))["error"]["code"], "limit_exceeded")
        self.assertEqual(daemon.post("/v1/rewrite", models.padded(SMALL, 2 * MIB)).body, rewritten(SMALL))

    def test_prompt_clients_all_get_through_within_the_budget(self):
        daemon = self.serve("--max-total-memory", "64MiB", "--workers", "4")
        at_start, expected = memory(daemon), rewritten(large())

        def rewrite(number):
            model = models.padded(models.chain(600), 3 * MIB) if number % 2 else large()
            while (reply := daemon.post("/v1/rewrite", model)).status == 429:
                pass
            return reply.body == expected

        with watch_memory(daemon) as readings, ThreadPoolExecutor(8) as pool:
            self.assertTrue(all(pool.map(rewrite, range(8))))
        daemon.wait_for_metric(HELD, 0)
        if not SANITIZED:
            self.assertLess(max(readings) - at_start, 64 * MIB + PROCESS)

    def test_uploads_go_to_the_disk_and_then_are_refused_as_memory_gets_tight(self):
        daemon = self.serve("--max-total-memory", "8MiB")
        model = models.padded(SMALL, 300000)
        clients = [self.connect(daemon).begin("POST", "/v1/rewrite", len(model)) for _ in range(40)]
        for client in clients:
            client.sendall(model[:-1])
        self.assertLessEqual(daemon.metrics()[HELD], MIB)
        statuses = set()
        for client in clients:
            client.sendall(model[-1:])
            reply = client.reply()
            statuses.add(reply.status)
            self.assertTrue(reply.status == 429 or reply.body == rewritten(SMALL))
        self.assertEqual(statuses, {200, 429})

    @unittest.skipIf(SANITIZED, "a sanitizer cannot run under a limit on data")
    def test_a_job_outlasts_a_shortage_of_the_system(self):
        daemon = self.serve("--workers", "1", "--max-attempts", "1")
        daemon.wait(daemon.submit(SMALL))
        pid, unlimited = daemon.process.pid, resource.RLIM_INFINITY
        resource.prlimit(pid, resource.RLIMIT_DATA, (memory(daemon, "VmData") + 8 * MIB, unlimited))
        path = daemon.submit(large())
        self.assertIn("memory", wait_until(lambda: daemon.get(path).json()["last_error"], "a first attempt")["detail"])
        resource.prlimit(pid, resource.RLIMIT_DATA, (unlimited, unlimited))
        self.assertEqual(daemon.wait(path)["state"], "succeeded")
