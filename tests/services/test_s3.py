"""S3 as it is met in practice: other versions of libcurl, transient faults, regions, and keys that are rotated."""

import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from xml.etree import ElementTree

from tests.services.jobs import finished, graph, submit
from tests.services.proxy import Proxy
from tests.services.servers import Minio, free_port, installed
from tests.services.stores import StoreCase, readiness
from tests.support.daemon import PATIENCE, Daemon, wait_until


def refusal(status, code, more=""):
    return status, f"<?xml version='1.0'?>\n<Error><Code>{code}</Code>{more}</Error>".encode()


class S3Case(StoreCase):
    def serve(self, **changes):
        return self.enterContext(Daemon(env={**self.stores.env, **changes}))

    def behind(self, meddle, **settings):
        return {"QUANTD_S3_ENDPOINT": self.enterContext(Proxy(self.stores.minio, meddle, **settings)).url}

    def assert_runs_a_job(self, daemon):
        """At the first attempt, and with the right result."""
        accepted = submit(daemon, graph(1))
        self.assertEqual(accepted.status, 202, accepted.body)
        job = finished(daemon, accepted.json()["id"])
        self.assertEqual((job["state"], job["attempts"]), ("succeeded", 1))
        expected = daemon.request("POST", "/v1/rewrite", graph(1)).body
        self.assertEqual(daemon.request("GET", f"/v1/jobs/{job['id']}/model").body, expected)


class Libcurl(S3Case):
    def check(self, environment):
        library = (installed(environment) / "lib" / "libcurl.so.4").resolve()
        preload = f"{library} {library.with_name('libcrypto.so.3')}"  # it needs the OpenSSL that it came with
        self.run_program("test_store", LD_PRELOAD=preload)
        self.setUp()
        daemon = self.serve(LD_PRELOAD=preload)
        maps = Path(f"/proc/{daemon.process.pid}/maps").read_text().split()
        self.assertEqual({word for word in maps if "/libcurl.so" in word}, {str(library)})
        self.assert_runs_a_job(daemon)

    def test_that_of_ubuntu_22_04(self):
        self.check("curl-7.81")

    def test_that_of_debian_13(self):
        self.check("curl-8.14")


class Retries(S3Case):
    def serve_with_faults(self, method, faults):
        """Each of `faults` answers one call on a job's input, and is taken off the list."""

        def meddle(request, forward):
            if faults and request.command == method and request.path.endswith(".input"):
                return faults.pop(0)(request, forward)
            return forward()

        return self.serve(**self.behind(meddle))

    def test_a_transient_fault_does_not_reach_the_client(self):
        faults = []
        daemon = self.serve_with_faults("PUT", faults)
        answers = [None, refusal(400, "RequestTimeout"), refusal(503, "SlowDown")]
        for answer in answers + [(status, b"<html>") for status in (429, 500, 502, 504)]:
            with self.subTest(answer):
                faults[:] = [lambda *_, answer=answer: answer]
                self.assert_runs_a_job(daemon)
                self.assertEqual(faults, [])

    def test_a_body_that_is_damaged_on_its_way_is_sent_again(self):
        answers = []

        def damage(request, forward):
            request.body = request.body.replace(b"1.5", b"7.5")
            answers.append(forward())
            return answers[0]

        self.assert_runs_a_job(self.serve_with_faults("PUT", [damage]))
        self.assertIn(b"BadDigest", answers[0][1])

    def test_a_download_that_breaks_off_starts_again(self):
        faults = [lambda _, forward: (200, forward()[1][:100], {"Content-Length": len(graph(1))})]
        self.assert_runs_a_job(self.serve_with_faults("GET", faults))
        self.assertEqual(faults, [])

    def test_a_call_that_meets_silence_is_made_again_on_a_new_connection(self):
        """As behind a firewall that has forgotten every idle connection."""
        together = threading.Barrier(3, timeout=PATIENCE)
        opened, forgotten, unanswered = set(), set(), []

        def meddle(request, forward):
            opened.add(request)
            if request.command == "PUT" and request.path.endswith(".input"):
                if request in forgotten:
                    unanswered.append(request.path)
                    request.rfile.read()  # until the daemon hangs up
                    return None
                if not forgotten:
                    together.wait()
            return forward()

        daemon = self.serve(**self.behind(meddle, keep_alive=True))
        with ThreadPoolExecutor(together.parties) as clients:
            for accepted in clients.map(lambda number: submit(daemon, graph(number)), range(together.parties)):
                finished(daemon, accepted.json()["id"])
        wait_until(lambda: self.stores.file_count() == 2 * together.parties, "the inputs to be removed")
        forgotten.update(opened)
        self.assert_runs_a_job(daemon)
        self.assertEqual(len(unanswered), 1)

    def test_a_lasting_fault_is_tried_four_times_and_a_refusal_once(self):
        faults = []
        daemon = self.serve_with_faults("PUT", faults)
        for answer, tries in [(refusal(503, "SlowDown"), 4), (refusal(403, "AccessDenied"), 1)]:
            faults[:] = [lambda *_, answer=answer: answer] * 10
            self.assertRegex(submit(daemon, graph(1)).json()["detail"], f"answered {answer[0]} ")
            self.assertEqual(len(faults), 10 - tries)


class Answers(S3Case):
    def test_the_right_region_is_named_and_no_redirect_is_followed(self):
        calls = []
        other = self.behind(lambda request, forward: calls.append(request.path) or forward())["QUANTD_S3_ENDPOINT"]
        for answer in [
            (*refusal(301, "PermanentRedirect"), {"X-Amz-Bucket-Region": "eu-west-2", "Location": other}),
            refusal(400, "AuthorizationHeaderMalformed", "<Region>eu-west-2</Region>"),
        ]:
            changes = self.behind(lambda *_, answer=answer: answer)
            self.assert_refused(3, "in the region eu-west-2, not us-east-1: set --s3-region", **changes)
        self.assertEqual(calls, [])

    def test_a_message_is_unescaped(self):
        answer = refusal(403, "AccessDenied", "<Message>&quot;a&quot; &lt;<![CDATA[&b]]></Message>")
        self.assert_refused(3, 'AccessDenied "a" <&b', **self.behind(lambda *_: answer))

    def test_a_listing_is_read_as_xml(self):
        orphan = "0123456789abcdef" * 2 + ".input"
        old = "<s3:LastModified>2001-01-01T00:00:00.000Z</s3:LastModified>"
        first = "<s3:NextContinuationToken>a&amp;b&#43;</s3:NextContinuationToken>"
        second = f"<s3:Contents><s3:Key>some/jobs/&#x1;</s3:Key>{old}</s3:Contents>"
        second += f"<s3:Contents >{old}<s3:Key>some&#47;jobs/{orphan}</s3:Key></s3:Contents>"

        def meddle(request, forward):
            if "list-type" not in request.path:
                return forward()
            page = second if "continuation-token=a%26b%2B&" in request.path else first
            return 200, f'<s3:ListBucketResult xmlns:s3="urn:s3">{page}</s3:ListBucketResult>'.encode()

        self.stores.minio.s3("PUT", f"/{self.stores.name}/some/jobs/{orphan}", "--data", "")
        self.serve(**self.behind(meddle))
        wait_until(lambda: self.stores.file_count() == 0, "the orphan to be removed")

    def test_a_page_in_place_of_a_listing_is_reported(self):
        daemon = self.serve(**self.behind(lambda r, forward: (200, b"<html/>") if "?" in r.path else forward()))
        self.assertIn("no listing", wait_until(lambda: daemon.log("cleaning_failed"))[0]["detail"])


class Endpoint(S3Case):
    def test_the_flag_comes_first_and_then_the_variable_for_s3(self):
        minio, nobody = self.stores.minio.url, f"http://127.0.0.1:{free_port()}"
        for flag, for_s3, for_all in [(minio, nobody, nobody), ("", minio, nobody), ("", "", minio)]:
            daemon = self.serve(QUANTD_S3_ENDPOINT=flag, AWS_ENDPOINT_URL_S3=for_s3, AWS_ENDPOINT_URL=for_all)
            self.assertEqual(daemon.request("GET", "/readyz").status, 200)


class CredentialsFile(S3Case):
    def setUp(self):
        super().setUp()
        self.file = Path(self.enterContext(tempfile.TemporaryDirectory()), "credentials")
        self.changes = {**dict.fromkeys(Minio.keys, ""), "AWS_SHARED_CREDENTIALS_FILE": str(self.file)}

    def rotate(self):
        """Writes new temporary keys from MinIO, and returns their id."""
        answer = ElementTree.fromstring(self.stores.minio.assume_role())
        key_id, secret, token = (
            answer.find(f".//{{*}}{name}").text for name in ("AccessKeyId", "SecretAccessKey", "SessionToken")
        )
        self.file.write_text(
            f"[default]\naws_access_key_id = {key_id}\naws_secret_access_key = {secret}\naws_session_token = {token}\n"
        )
        return key_id

    def test_keys_that_expire_are_read_again(self):
        expired = set()

        def meddle(request, forward):
            has_expired = any(key_id in request.headers["Authorization"] for key_id in expired)
            return refusal(400, "ExpiredToken") if has_expired else forward()

        first = self.rotate()
        daemon = self.serve(**self.changes, **self.behind(meddle))
        self.assert_runs_a_job(daemon)
        expired.add(first)
        wait_until(lambda: "ExpiredToken" in readiness(daemon, 503)["detail"])
        self.file.unlink()
        wait_until(lambda: str(self.file) in readiness(daemon, 503)["detail"])
        self.rotate()
        readiness(daemon, 200)
        self.assert_runs_a_job(daemon)

    def test_a_profile_among_others_as_an_editor_saves_it(self):
        key_id, secret = Minio.keys.values()
        lines = ["[quantd]", "# aws_session_token = old", f"AWS_ACCESS_KEY_ID={key_id} ", "region = eu-west-2", ""]
        lines += [f"\taws_secret_access_key = {secret}", "[default]", "aws_access_key_id = other"]
        self.file.write_text("\r\n".join(lines))
        self.assert_runs_a_job(self.serve(**self.changes, AWS_PROFILE="quantd"))
        self.assert_refused(2, r"no aws_access_key_id and aws_secret_access_key under \[default\]", **self.changes)

    def test_keys_in_the_environment_come_first(self):
        self.assert_runs_a_job(self.serve(AWS_SHARED_CREDENTIALS_FILE=str(self.file)))
        self.assert_refused(3, f"cannot open {self.file}", **self.changes)
