"""Three replicas on one PostgreSQL database and one S3 bucket."""

import http.client
import itertools
import signal
import time
import unittest
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from tests.services.jobs import finished, graph, submit
from tests.services.servers import Stores
from tests.support.daemon import Daemon, wait_until

JOBS = 1000

# The database's own account of each change of state, and of the replica that made it.
HISTORY = """
    CREATE TABLE history (id text, attempts bigint, state text, replica text);
    CREATE FUNCTION remember() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
        INSERT INTO history VALUES (NEW.id, NEW.attempts, NEW.state, current_setting('application_name'));
        RETURN NULL;
    END $$;
    CREATE TRIGGER remember AFTER UPDATE OF state ON quantd_jobs FOR EACH ROW EXECUTE FUNCTION remember()
"""


class Replicas(unittest.TestCase):
    def setUp(self):
        self.stores = Stores()
        self.replicas = [
            self.enterContext(Daemon("--lease", "3s", "--workers", "2", env={**self.stores.env, "PGAPPNAME": name}))
            for name in "abc"
        ]

    def test_any_replica_answers_for_any_job(self):
        first, second, third = self.replicas
        job_id = submit(first, graph(1), "key").json()["id"]
        self.assertEqual(submit(second, graph(1), "key").json()["id"], job_id)
        self.assertEqual(submit(third, graph(2), "key").json()["code"], "idempotency_key_reused")
        job = finished(second, job_id)
        self.assertEqual(third.request("GET", "/v1/jobs").json()["jobs"], [job])
        self.assertEqual(third.request("GET", f"/v1/jobs/{job_id}/report").json()["summary"]["layers_quantized"], 1)

        refused = finished(third, submit(first, b"node {").json()["id"])
        self.assertEqual(second.request("GET", f"/v1/jobs/{refused['id']}/model").json()["code"], "invalid_model")

        self.assertEqual(third.request("DELETE", f"/v1/jobs/{job_id}").status, 204)
        self.assertEqual(first.request("GET", f"/v1/jobs/{job_id}").status, 404)
        wait_until(lambda: self.stores.file_count() == 0, "the bucket to be empty")

    def test_a_large_model_comes_back_whole(self):
        model = graph(1) + b'node { name: "other" op: "NoOp" device: "' + b"0123456789" * 3_000_000 + b'" }'
        job = finished(self.replicas[1], submit(self.replicas[0], model).json()["id"])
        stored = self.replicas[2].request("GET", f"/v1/jobs/{job['id']}/model").body
        self.assertGreater(len(stored), len(model))
        self.assertTrue(stored == self.replicas[0].request("POST", "/v1/rewrite", model).body)

    def submit_until_accepted(self, number):
        """As a client behind a load balancer would: with the same key, to the next replica."""
        turns = itertools.count(number)

        def send():
            with suppress(OSError, http.client.HTTPException):
                reply = submit(self.replicas[next(turns) % 3], graph(number), f"job-{number}")
                self.assertIn(reply.status, (202, 503), reply.body)
                if reply.status == 202:
                    return reply.json()["id"]
            time.sleep(0.1)

        return wait_until(send, f"job {number} to be accepted")

    def kill_while_it_runs_a_job(self, replica, name):
        holds = f"""SELECT count(*) FROM quantd_jobs JOIN history USING (id, attempts, state)
                    WHERE state = 'running' AND replica = '{name}'"""

        def freeze():
            replica.process.send_signal(signal.SIGSTOP)
            time.sleep(0.2)  # for the statements that it has sent
            if int(self.stores.sql(holds)):
                return True
            replica.process.send_signal(signal.SIGCONT)
            time.sleep(0.05)

        wait_until(freeze, "the replica to hold a job")
        replica.kill()

    def crash_for_a_while(self, server, name):
        with server.down():
            for replica in self.replicas[1:]:
                wait_until(lambda r=replica: name in r.request("GET", "/readyz").body.decode(), "/readyz to say so")
                self.assertEqual(replica.request("GET", "/readyz").status, 503)
                self.assertEqual(submit(replica, graph(0)).status, 503)

    def test_a_thousand_jobs_each_end_once_through_a_kill_and_two_crashes(self):
        self.stores.sql(HISTORY)
        clients = ThreadPoolExecutor(8)
        self.addCleanup(clients.shutdown, cancel_futures=True)
        accepted = [clients.submit(self.submit_until_accepted, number) for number in range(JOBS)]
        accepted[JOBS // 10].result()
        self.kill_while_it_runs_a_job(self.replicas[0], "a")
        accepted[JOBS * 4 // 10].result()
        self.crash_for_a_while(self.stores.postgres, "PostgreSQL")
        accepted[JOBS * 7 // 10].result()
        self.crash_for_a_while(self.stores.minio, "S3")
        ids = [future.result() for future in accepted]
        wait_until(lambda: self.stores.sql("SELECT count(*) FROM quantd_jobs WHERE finished_at IS NULL") == "0")

        endings = self.stores.sql("SELECT id, state FROM history WHERE state IN ('succeeded', 'failed')").split()
        self.assertEqual(sorted(endings), sorted(f"{job_id}|succeeded" for job_id in ids))
        self.assertEqual(self.stores.sql("SELECT count(DISTINCT replica) FROM history WHERE state = 'succeeded'"), "3")
        self.assertGreater(int(self.stores.sql("SELECT sum(interruptions) FROM quantd_jobs")), 0)

        self.replicas[0].start()

        def check(number):
            expected = self.replicas[0].request("POST", "/v1/rewrite", graph(number)).body
            self.assertIn(f"layer_{number}".encode(), expected)
            for replica in self.replicas:
                self.assertEqual(replica.request("GET", f"/v1/jobs/{ids[number]}/model").body, expected)

        list(clients.map(check, range(JOBS)))
