"""Each version gets one result, whatever is repeated, lost or killed on the way."""

import json
import ssl
import tempfile
import threading
from pathlib import Path

from tests.services.mlflow.registry import RegistryCase, attempts, deliver, event, signed, tags_of
from tests.services.proxy import Proxy
from tests.services.servers import MlflowWithPasswords, Stores, output, program
from tests.support.daemon import PATIENCE, wait_until


def is_idle(daemon):
    metrics = daemon.metrics()
    return metrics["quantd_jobs_queued"] + metrics["quantd_jobs_running"] == 0


class RoundTrip(RegistryCase):
    def test_what_the_client_registers_comes_back_quantized_and_predicts_the_same(self):
        daemon = self.serve()
        self.add_webhook(daemon)
        script = Path(__file__).with_name("round_trip.py")
        found = json.loads(output(program("python"), script, self.mlflow.url, self.name).splitlines()[-1])
        self.assertEqual(set(found), {"module", "run", "keras"})
        for name, measured in found.items():
            with self.subTest(name):
                self.assertGreater(measured["error"], 0)
                self.assertLess(measured["error"], 0.02)
                self.assertEqual(measured["pyfunc_error"], measured["error"])
                self.assertLess(measured["size_ratio"], 0.3)
        self.assertEqual(self.result_count(), 3)
        self.assertEqual(attempts(daemon, "mlflow-event"), ["succeeded"] * 3)


class Once(RegistryCase):
    def test_repeated_deliveries_to_three_replicas_make_one_result(self):
        env = Stores().env
        replicas = [self.serve(env=env) for _ in range(3)]
        version = self.register()
        body = event(self.name)
        headers = signed(body)
        for replica in replicas:
            self.assertEqual([deliver(replica, body, headers).status, deliver(replica, body).status], [202, 202])
        result = self.result_of(version)

        # As if the event of our own version had come without its tags.
        self.assertEqual(deliver(replicas[0], event(result["name"])).status, 202)
        wait_until(lambda: sum(len(attempts(replica, "mlflow-event")) for replica in replicas) == 5)
        wait_until(lambda: all(map(is_idle, replicas)))
        self.assertEqual(self.result_count(), 1)

    def test_a_kill_after_any_write_makes_no_second_result(self):
        writes = ["/report.json", "registered-models/create", "model-versions/create", "model-versions/set-tag"]
        reached, killed = threading.Semaphore(0), threading.Semaphore(0)

        def meddle(request, forward):
            answer = forward()
            if writes and request.path.endswith(writes[0]):
                del writes[0]
                reached.release()
                killed.acquire(timeout=PATIENCE)
            return answer

        count, version = len(writes), self.register()
        daemon = self.serve_behind(meddle)
        for _ in range(count):
            self.assertTrue(reached.acquire(timeout=PATIENCE))
            daemon.kill()
            killed.release()
            daemon.start()
        self.result_of(version)
        self.assertEqual(self.result_count(), 1)

    def test_a_delivery_is_answered_at_once_and_outlives_the_daemon(self):
        version = self.register()
        daemon = self.serve("--mlflow-look-back", "1ms")  # so that no search finds the version
        with self.mlflow.silent():
            self.assertEqual(deliver(daemon, event(self.name)).status, 202)
            daemon.kill()
        daemon.start()
        self.result_of(version)

    def test_the_search_catches_up_in_order_and_goes_on(self):
        source = self.register()["source"]
        missed = self.register(source)
        other = self.register(source, name="other" + self.name)
        for _ in range(100):  # a page of the search
            self.mlflow.post("model-versions/create", name=other["name"], source=source)
        self.serve("--mlflow-poll", "200ms")
        self.assertEqual(self.result_of(missed)["version"], "2")
        self.assertEqual(self.result_of(self.register(source))["version"], "3")
        self.assertEqual(self.result_count(), 3)
        self.assertEqual(tags_of(self.read(other["name"], "1")), {})

    def test_deleting_the_state_asks_for_another_try(self):
        self.serve("--mlflow-poll", "200ms")
        version = self.register(tags={"quantd.options": "weight_bits=99"})
        self.assert_failed(version, "weight_bits")
        names = {"name": self.name, "version": "1"}
        self.mlflow.post("model-versions/set-tag", **names, key="quantd.options", value="weight_bits=7")
        self.mlflow.call("DELETE", "mlflow/model-versions/delete-tag", {**names, "key": "quantd.state"})
        self.result_of(version)
        self.assertNotIn("quantd.error", self.settled(version))

    def test_a_copy_with_the_tags_of_its_original_gets_its_own_result(self):
        self.add_webhook(self.serve())
        tags = self.settled(self.register())
        self.result_of(self.register(f"models:/{self.name}/1", name=self.name + "-copy", tags=tags))

    def test_a_model_that_is_deleted_and_made_again_gets_a_new_result(self):
        self.add_webhook(self.serve())
        self.assertEqual(self.result_of(self.register())["version"], "1")
        self.mlflow.call("DELETE", "mlflow/registered-models/delete", {"name": self.name})
        self.assertEqual(self.result_of(self.register())["version"], "2")


class Settings(RegistryCase):
    def test_the_flags_give_the_folder_and_the_options_that_a_tag_leaves_out(self):
        version = self.register(tags={"quantd.options": "weight_bits=5"})
        self.serve("--mlflow-options", "weight_bits=6&per_channel=false", "--mlflow-artifacts", "7/small")
        self.assertRegex(self.result_of(version)["source"], "^mlflow-artifacts:/7/small/")
        report = self.report_of(version)
        self.assertEqual(report["mode"], "weights")
        self.assertEqual([(q["bits"], q["per_channel"]) for q in report["quantizers"]], [(5, False)])


class Faults(RegistryCase):
    def test_passing_faults_are_tried_again(self):
        faults = {"/variables.index": lambda body: (200, body[:-1]), "model-versions/create": lambda _: (504, b"")}

        def meddle(request, forward):
            status, body = forward()
            route = next((route for route in faults if request.path.endswith(route)), None)
            return faults.pop(route)(body) if route else (status, body)

        version = self.register()
        daemon = self.serve_behind(meddle)
        self.result_of(version)
        wait_until(lambda: attempts(daemon, "mlflow-version") == ["requeued", "requeued", "succeeded"])
        self.assertEqual(self.result_count(), 1)

    def test_a_lasting_fault_is_told_in_the_end(self):
        version = self.register()
        self.serve_behind(lambda r, forward: (502, b"") if r.command == "PUT" else forward(), "--mlflow-attempts", "2")
        self.assert_failed(version, "^unavailable: MLflow answered 502")

    def test_a_silent_server_does_not_hold_up_a_stop(self):
        daemon = self.serve("--shutdown-timeout", "100ms")
        with self.mlflow.silent():
            deliver(daemon, event(self.name))
            wait_until(lambda: daemon.metrics()["quantd_jobs_running"])
            daemon.stop()
        self.assertEqual([(line["outcome"], line.get("code")) for line in daemon.log("job")], [("requeued", None)])

    def test_a_bearer_token_goes_with_every_call(self):
        seen = set()
        version = self.register()
        env = {"MLFLOW_TRACKING_TOKEN": "the-token"}
        self.serve_behind(lambda request, forward: seen.add(request.headers["Authorization"]) or forward(), env=env)
        self.result_of(version)
        self.assertEqual(seen, {"Bearer the-token"})

    def test_https_needs_a_certificate_that_is_trusted(self):
        folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        flags = "-x509 -newkey ed25519 -nodes -keyout key -out cert -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
        output("openssl", "req", *flags.split(), cwd=folder)
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(folder / "cert", folder / "key")
        proxy = self.enterContext(Proxy(self.mlflow, lambda _, forward: forward(), tls))

        version = self.register()
        wary = self.serve("--mlflow-url", proxy.url)
        self.assertIn("certificate", wait_until(lambda: wary.log("mlflow_search_failed"))[0]["detail"])
        self.serve("--mlflow-url", proxy.url, "--ca-file", folder / "cert")
        self.result_of(version)


class Passwords(RegistryCase):
    server = MlflowWithPasswords

    def test_a_user_who_may_edit_the_model_and_its_experiment(self):
        version = self.register()
        user = {"username": "quantd"}
        self.mlflow.post("users/create", **user, password="pass:word@1234")
        self.mlflow.post("registered-models/permissions/create", **user, name=self.name, permission="EDIT")
        self.mlflow.post("experiments/permissions/create", **user, experiment_id="0", permission="EDIT")

        refused = self.serve("--mlflow-url", self.mlflow.url.replace("//", "//quantd:wrong-password@"))
        self.assertIn("401", wait_until(lambda: refused.log("mlflow_search_failed"))[0]["detail"])
        self.assertNotIn("wrong-password", refused.log_text())

        self.serve(env={"MLFLOW_TRACKING_USERNAME": "quantd", "MLFLOW_TRACKING_PASSWORD": "pass:word@1234"})
        self.result_of(version)
