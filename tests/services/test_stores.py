"""The stores that replicas share: the daemon's own store tests, the settings, and faults."""

import re

from tests.services.jobs import finished, graph, submit
from tests.services.servers import Postgres, Standby, Stores
from tests.services.stores import StoreCase, readiness
from tests.support.daemon import Daemon, wait_until


class SameTestsAsTheEmbeddedStore(StoreCase):
    def test_store(self):
        # A page's worth of files that are listed first, so that the sweep must turn the page.
        self.stores.minio.s3("PUT", f"/{self.stores.name}/some/jobs/0.[1-1000]", "--data", "")
        self.run_program("test_store")

    def test_queue(self):
        self.run_program("test_queue")


class Settings(StoreCase):
    def test_a_wrong_setting_is_named_and_no_password_is_shown(self):
        database, endpoint = self.stores.env["QUANTD_DATABASE"], self.stores.env["QUANTD_S3_ENDPOINT"]
        for status, pattern, variable, value in [
            (2, "both --database and --blobs", "QUANTD_BLOBS", ""),
            (2, "both --database and --blobs", "QUANTD_DATABASE", ""),
            (2, "--database takes a URL", "QUANTD_DATABASE", database.replace("pg-secret", "pg-secret%zz")),
            (2, "--blobs takes s3://", "QUANTD_BLOBS", "bucket"),
            (2, "--blobs takes s3://", "QUANTD_BLOBS", "s3://bucket/a b"),
            (2, "not an S3 region", "QUANTD_S3_REGION", "EU West"),
            (2, "the address of S3", "QUANTD_S3_ENDPOINT", endpoint + "/?x"),
            (2, "AWS_SECRET_ACCESS_KEY", "AWS_SECRET_ACCESS_KEY", ""),
            (2, "AWS_SESSION_TOKEN has a space", "AWS_SESSION_TOKEN", "two\nlines"),
            (2, "AWS_ACCESS_KEY_ID has over", "AWS_ACCESS_KEY_ID", "x" * 300),
            (3, "password authentication failed", "QUANTD_DATABASE", database.replace("pg-secret", "my-secret")),
            (3, "does not exist", "QUANTD_DATABASE", database + "x"),
            (3, "SignatureDoesNotMatch", "AWS_SECRET_ACCESS_KEY", "my-secret"),
            (3, "NoSuchBucket", "QUANTD_BLOBS", "s3://missing"),
            (3, "cannot read missing.pem", "QUANTD_CA_FILE", "missing.pem"),
        ]:
            with self.subTest(variable=variable, value=value):
                self.assert_refused(status, pattern, **{variable: value})

    def test_tables_of_a_later_release_are_refused(self):
        with Daemon(env=self.stores.env):
            self.stores.sql("UPDATE quantd_schema SET version = 99")
        self.assert_refused(3, "schema version 99")


class OutageCase(StoreCase):
    def assert_outage(self, daemon, name):
        self.assertIn(name, readiness(daemon, 503)["detail"])
        reply = submit(daemon, graph(0))
        self.assertEqual((reply.status, reply.json()["code"]), (503, "unavailable"))
        self.assertEqual(daemon.request("GET", "/healthz").status, 200)
        self.assertEqual(daemon.request("POST", "/v1/rewrite", graph(0)).status, 200)

    def assert_recovery(self, daemon):
        readiness(daemon, 200)
        self.assertEqual(finished(daemon, submit(daemon, graph(0)).json()["id"])["state"], "succeeded")
        self.assertFalse(re.search("pg-secret|s3-secret", daemon.log_text()))


class Faults(OutageCase):
    def test_a_replica_may_start_before_its_stores(self):
        with self.stores.minio.down():
            with self.stores.postgres.down():
                daemon = self.enterContext(Daemon(env=self.stores.env))
                self.assert_outage(daemon, "PostgreSQL")
            wait_until(lambda: "S3" in readiness(daemon, 503)["detail"])
            self.assert_outage(daemon, "S3")
        self.assert_recovery(daemon)

    def test_a_store_that_falls_silent_counts_as_down(self):
        with Daemon(env=self.stores.env) as daemon:
            for server, name in [(self.stores.postgres, "PostgreSQL"), (self.stores.minio, "S3")]:
                with server.silent():
                    self.assert_outage(daemon, name)
                self.assert_recovery(daemon)

    def test_a_database_that_turns_read_only_counts_as_down(self):
        def set_read_only(value):
            self.stores.sql(f"ALTER SYSTEM SET default_transaction_read_only = {value}")
            self.stores.sql("SELECT pg_reload_conf()")

        with Daemon(env=self.stores.env) as daemon:
            self.assert_recovery(daemon)
            set_read_only("on")
            try:
                self.assert_outage(daemon, "read-only")
            finally:
                set_read_only("off")
            self.assert_recovery(daemon)


class WithStandby(OutageCase):
    """The URL has two hosts, and the standby comes first."""

    def setUp(self):
        self.primary = Postgres().start()
        self.addCleanup(self.primary.crash)
        self.stores = Stores(self.primary)
        self.standby = Standby(self.primary).start()
        self.addCleanup(self.standby.crash)
        url = self.stores.env["QUANTD_DATABASE"]
        self.stores.env["QUANTD_DATABASE"] = url.replace("@", f"@127.0.0.1:{self.standby.port},")

    def test_replicas_use_the_primary_and_follow_a_failover(self):
        early = self.enterContext(Daemon(env=self.stores.env))
        job = finished(early, submit(early, graph(1)).json()["id"])
        wait_until(lambda: self.standby.sql(self.stores.name, "SELECT state FROM quantd_jobs") == "succeeded")

        self.primary.crash()
        late = self.enterContext(Daemon(env=self.stores.env))
        for daemon in (early, late):
            wait_until(lambda d=daemon: "read-only" in readiness(d, 503)["detail"])
            self.assert_outage(daemon, f"port {self.primary.port} failed")

        self.standby.sql("postgres", "SELECT pg_promote()")
        for daemon in (early, late):
            self.assert_recovery(daemon)
            self.assertEqual(finished(daemon, job["id"]), job)

    def test_a_refusal_still_stops_the_start(self):
        url = self.stores.env["QUANTD_DATABASE"]
        self.assert_refused(3, "password authentication failed", QUANTD_DATABASE=url.replace("pg-secret", "my-secret"))
        with Daemon(env=self.stores.env):
            self.stores.sql("UPDATE quantd_schema SET version = 99")
        self.assert_refused(3, "schema version 99")
