"""Tokens, other sites' pages, and TLS."""

import signal
import ssl
import subprocess
import tempfile
from pathlib import Path

from tests.http import contract, models
from tests.http.models import SMALL, rewritten
from tests.http.served import Case, SharedDaemonCase
from tests.support.daemon import run_quantd, wait_until


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


class Tokens(Case):
    def setUp(self):
        self.file = Path(self.enter(tempfile.TemporaryDirectory())) / "tokens"

    def test_every_route_wants_the_token_unless_it_is_described_as_open(self):
        daemon = self.serve(env={"QUANTD_TOKEN": "secret"})
        wanted = set()
        for path, operations in contract.DESCRIPTION["paths"].items():
            for method in operations.keys() & {"get", "post", "delete"}:
                if operations[method].get("security", [{"token": []}])[:1] == [{"token": []}]:
                    self.assert_problem(daemon.request(method.upper(), path), 401, "unauthorized")
                    self.assertNotEqual(daemon.request(method.upper(), path, headers=bearer("secret")).status, 401)
                    wanted.add(path)
        self.assertLessEqual({"/metrics", "/v1/rewrite", "/v1/jobs/{id}/model"}, wanted)
        for path in ("/healthz", "/readyz", "/v1/openapi.json", "/", "/page/main.js", "/page/form/form.js"):
            self.assertEqual(daemon.get(path).status, 200)

    def test_only_a_whole_token_will_do_and_none_is_logged(self):
        self.file.write_bytes(b"\xef\xbb\xbffirst-secret\r\n# a-comment\n\n  second-secret  ")
        daemon = self.serve("--token-file", self.file, env={"QUANTD_TOKEN": "third-secret"})
        for header in ("Bearer first-secret", "bearer second-secret", "Bearer third-secret"):
            self.assertEqual(daemon.get("/v1/jobs", {"Authorization": header}).status, 200)
        for header in ("Bearer first-secre", "Bearer first-secret1", "Bearer ", "Bearer # a-comment", "first-secret"):
            self.assert_problem(daemon.get("/v1/jobs", {"Authorization": header}), 401, "unauthorized")
        self.assert_problem(daemon.get("/v1/jobs?access_token=first-secret"), 401, "unauthorized")
        daemon.stop()
        self.assertEqual(len(daemon.log("request")), 9)
        self.assertNotIn("secre", daemon.log_text())

    def test_a_comment_may_follow_a_token(self):
        self.file.write_text("first # for the build\nsec#ond\t#for the lab\n")
        daemon = self.serve("--token-file", self.file)
        for token, status in [("first", 200), ("sec#ond", 200), ("first # for the build", 401), ("sec", 401)]:
            self.assertEqual(daemon.get("/v1/jobs", bearer(token)).status, status, token)

    def test_a_file_that_is_not_plain_text_is_refused(self):
        for content, mention in [
            *(("secret\r\n".encode(encoding), b"UTF-16") for encoding in ("utf-16", "utf-16-be", "utf-32")),
            ("秘密".encode("utf-16"), b"UTF-16"),
            (b"good\ns\0ecret\n", b"NUL"),
            (b"first\rsecret\r", b"control character 0x0d"),
            (b"secret\x1b[0m\n", b"control character 0x1b"),
        ]:
            self.file.write_bytes(content)
            done = run_quantd("serve", "--listen", "127.0.0.1:0", "--token-file", self.file)
            self.assertEqual(done.returncode, 2, content)
            self.assertIn(mention, done.stderr)
            self.assertNotIn(b"ecret", done.stderr)

    def test_sighup_reloads_and_a_bad_file_changes_nothing(self):
        for env in ({}, {"QUANTD_TOKEN": "fixed"}):
            self.file.write_text("old\n")
            daemon = self.serve("--token-file", self.file, env=env)
            for content, event, count in [
                (b"new\n", "reloaded", 1),
                (b"\n", "reload_failed", 1),
                ("old\n".encode("utf-16"), "reload_failed", 2),
            ]:
                self.file.write_bytes(content)
                daemon.process.send_signal(signal.SIGHUP)
                wait_until(lambda daemon=daemon, event=event, count=count: len(daemon.log(event)) == count, event)
                statuses = [daemon.get("/v1/jobs", bearer(token)).status for token in ("old", "new")]
                self.assertEqual(statuses, [401, 200])

    def test_unsafe_settings_do_not_start(self):
        self.file.write_text("# none yet\n")
        for flags, env, mention in [
            (["--token-file", self.file], {}, b"no token in"),
            (["--token-file", f"{self.file}.absent"], {}, b"tokens.absent"),
            (["--no-auth"], {"QUANTD_TOKEN": "secret"}, b"contradicts"),
            (["--tls-cert", self.file], {}, b"go together"),
            (["--tls-cert", self.file, "--tls-key", self.file], {}, b"--tls-cert"),
        ]:
            done = run_quantd("serve", "--listen", "127.0.0.1:0", *flags, env=env)
            self.assertIn(done.returncode, (2, 3))
            self.assertIn(mention, done.stderr)

    def test_tls(self):
        cert, key = self.file.with_name("cert.pem"), self.file.with_name("key.pem")
        command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=quantd"
        names = ["-addext", "subjectAltName=IP:127.0.0.1"]
        subprocess.run([*command.split(), *names, "-out", cert, "-keyout", key], check=True, capture_output=True)
        daemon = self.serve("--tls-cert", cert, "--tls-key", key, tls=ssl.create_default_context(cafile=cert))
        self.assertTrue(daemon.url.startswith("https://"))
        model = models.chain(100)
        self.assertEqual(daemon.post("/v1/rewrite", models.padded(model, 2 << 20)).body, rewritten(model))
        self.assertEqual(daemon.wait(daemon.submit(SMALL))["state"], "succeeded")
        self.assert_problem(daemon.post("/v1/rewrite?mode=fast", bytes(8 << 20)), 400, "invalid_option")
        with self.assertRaises(ConnectionError):
            self.connect(daemon).begin("GET", "/healthz").reply()


class OtherSites(SharedDaemonCase):
    flags = ("--allowed-hosts", "quantd.test,build.test")

    def status(self, **headers):
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        return self.daemon.post("/v1/inspect", SMALL, headers).status

    def test_a_name_that_another_site_controls_is_refused(self):
        for host in ("localhost", "LOCALHOST:80", "127.0.0.1:1", "[::1]:8421", "build.test:8421"):
            self.assertEqual(self.status(Host=host), 200, host)
        for host in ("other.test", "localhost.other.test", "127.0.0.1.other.test:8421", "test", ""):
            self.assertEqual(self.status(Host=host), 403, host)

    def test_a_page_from_another_origin_is_refused(self):
        self.assertEqual(self.status(Origin=self.daemon.url, Sec_Fetch_Site="same-origin"), 200)
        for origin in ("http://other.test", "null", "http://127.0.0.1:1", f"{self.daemon.url}.other.test"):
            self.assertEqual(self.status(Origin=origin), 403, origin)
        for site in ("cross-site", "same-site"):
            self.assertEqual(self.status(Sec_Fetch_Site=site), 403, site)
