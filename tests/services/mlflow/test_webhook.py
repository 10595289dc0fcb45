"""Which deliveries the webhook takes, and the registry's settings."""

import json

from tests.services.mlflow.registry import RegistryCase, attempts, deliver, event, signed
from tests.support.daemon import Daemon, run_quantd, wait_until


class Webhook(RegistryCase):
    def assert_problem(self, reply, status, pattern):
        self.assertEqual(reply.status, status, reply.body)
        self.assertRegex(reply.json()["detail"], pattern)

    def test_a_delivery_needs_its_signature_and_must_be_fresh(self):
        daemon = self.serve(env={"QUANTD_TOKEN": "a-token-for-the-other-routes"})
        body = event(self.name)
        good = signed(body)
        for header in good:
            self.assert_problem(deliver(daemon, body, {k: v for k, v in good.items() if k != header}), 401, header)
            self.assert_problem(deliver(daemon, body, {**good, header: good[header] + "0"}), 401, "signature is wrong")
        self.assert_problem(deliver(daemon, body + b" ", good), 401, "signature is wrong")
        self.assert_problem(deliver(daemon, body, signed(body, "another")), 401, "signature is wrong")
        for age in (600, -600):
            self.assert_problem(deliver(daemon, body, signed(body, age=age)), 401, "timestamp")
        self.assertEqual(deliver(daemon, body, good).status, 202)

    def test_the_signature_is_the_one_that_mlflow_makes(self):
        # Its test event names a model that does not exist, which is no error.
        daemon = self.serve("--mlflow-models", "example_model")
        result = self.mlflow.post(f"{self.add_webhook(daemon)}/test")["result"]
        self.assertEqual((result["success"], result["response_status"]), (True, 202))
        self.assertEqual(wait_until(lambda: attempts(daemon, "mlflow-event")), ["succeeded"])

    def test_events_that_need_no_job_are_ignored_with_the_reason(self):
        daemon = self.serve()
        for body, reason in [
            (event("another"), "--mlflow-models"),
            (event(self.name, **{"quantd.source": "m/1"}), "results"),
            (json.dumps({"entity": "model_version_tag", "action": "set"}).encode(), "creation"),
        ]:
            reply = deliver(daemon, body)
            self.assertEqual(reply.status, 200)
            self.assertIn(reason, reply.json()["reason"])

    def test_the_list_of_models_may_have_spaces(self):
        daemon = self.serve("--mlflow-models", f"{self.name}-a, {self.name}-b")
        self.assertEqual(deliver(daemon, event(f"{self.name}-b")).status, 202)

    def test_a_malformed_event_is_refused(self):
        daemon = self.serve()
        for body in (b"", b"[]", b"{", b"\xff"):
            self.assert_problem(deliver(daemon, body), 400, "not a JSON object")
        for version in (1, "", "1/2", None):
            self.assert_problem(deliver(daemon, event(self.name, version)), 400, "data.version")

    def test_it_is_off_without_a_secret(self):
        for flags in ([], ["--mlflow-url", self.mlflow.url, "--mlflow-models", self.name]):
            with Daemon(*flags) as daemon:
                self.assert_problem(deliver(daemon, event(self.name)), 404, "--mlflow-secret-file")

    def test_a_wrong_setting_is_named(self):
        for variable, value, pattern in [
            ("QUANTD_MLFLOW_URL", "127.0.0.1", "the address of MLflow"),
            ("QUANTD_MLFLOW_OPTIONS", "weight_bit=4", "--mlflow-options: .*weight_bits"),
            ("QUANTD_MLFLOW_ARTIFACTS", "../up", "--mlflow-artifacts"),
            ("QUANTD_MLFLOW_SECRET_FILE", "/dev/null", "has no secret"),
            ("MLFLOW_WORKSPACE", "one,two", "MLFLOW_WORKSPACE takes the name of one"),
            ("MLFLOW_TRACKING_USERNAME", "someone", "MLFLOW_TRACKING_PASSWORD"),
            ("MLFLOW_TRACKING_TOKEN", "two\nlines", "the token for MLflow"),
        ]:
            with self.subTest(variable):
                env = {"QUANTD_MLFLOW_URL": self.mlflow.url, variable: value}
                done = run_quantd("serve", "--listen", "127.0.0.1:0", env=env)
                self.assertEqual(done.returncode, 2)
                self.assertRegex(done.stderr.decode(), pattern)
