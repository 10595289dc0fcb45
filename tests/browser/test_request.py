"""The form, the calls that it makes, and the jobs."""

import json
import re
import shutil
import subprocess

from selenium.webdriver import Keys

from tests.browser.page import PageTest
from tests.support import text_graphs as graphs
from tests.support.daemon import ROOT, Daemon, wait_until

SAMPLE = ROOT / "deploy/sample.meta"


class Request(PageTest):
    def setUp(self):
        super().setUp()
        self.daemon = self.enterContext(Daemon())
        self.page.open(self.daemon.url)

    def run_curl(self):
        """Copies the command, runs it beside the model, and gives what it wrote."""
        self.page.devtools("Browser.grantPermissions", permissions=["clipboardReadWrite", "clipboardSanitizedWrite"])
        self.page.press("Copy")
        self.page.wait_for("#copy", "Copied")
        command = self.browser.execute_script("return navigator.clipboard.readText()")
        subprocess.run(command, shell=True, cwd=self.page.folder, check=True, capture_output=True)
        (result,) = self.page.folder.glob("*.quant")
        return result.read_bytes()

    def test_the_page_stays_on_its_own_host_under_a_strict_policy(self):
        policy = self.daemon.request("GET", "/").headers["Content-Security-Policy"]
        self.assertIn("default-src 'none'", policy)
        self.assertNotRegex(policy, r"unsafe|\*|http|data:")
        loaded = self.browser.execute_script("return performance.getEntriesByType('resource').map((e) => e.name)")
        self.assertEqual({name.split("/")[2] for name in loaded}, {f"127.0.0.1:{self.daemon.port}"})
        for file in (ROOT / "daemon/page").iterdir():
            reply = self.daemon.request("GET", f"/page/{file.name}")
            if file.suffix in (".ts", ".am"):
                self.assertEqual(reply.status, 404)
            elif file.suffix in (".js", ".css", ".svg"):
                self.assertEqual(reply.body, file.read_bytes(), file.name)

    def test_the_form_has_every_option(self):
        options = self.daemon.request("POST", "/v1/inspect", SAMPLE.read_bytes()).json()["options"]
        self.assertLessEqual(set(options), {"mode", *self.page.texts("#options code")})
        self.assertEqual(len(self.page.texts("#modes small")), 6)
        self.assertNotIn("", self.page.texts("#modes small, #options small"))

    def test_the_download_and_the_curl_line_give_the_routes_bytes(self):
        model = self.page.file(SAMPLE.read_bytes(), "-it's $(a) model.meta")
        self.page.rewrite(model, weight_bits="4", symmetric="true", exclude="a'&b")
        path = "/v1/rewrite?weight_bits=4&symmetric=true&exclude=a'%26b"
        want = self.daemon.request("POST", path, SAMPLE.read_bytes()).body
        self.assertEqual(self.page.download("Download model", "*model.quant.meta").read_bytes(), want)
        self.assertEqual(self.run_curl(), want)
        self.assertEqual(json.loads(self.page.download("Download report", "*.json").read_text())["mode"], "training")

    def test_convert_sends_its_ranges(self):
        self.page.fill(self.page.file(graphs.ONE_LAYER, "a;b,c.pbtxt"), "convert")
        self.page.find("#ranges").send_keys(str(self.page.file(b'{"x": [0, 1], "layer": [0, 6]}', "my ranges.json")))
        self.page.press("Rewrite")
        self.page.find("#graph .mark").click()
        self.page.wait_for("#detail", "0 to 6")
        self.assertEqual(self.run_curl(), self.page.download("Download model", "*.quant.pbtxt").read_bytes())

    def test_a_dropped_folder_is_packed(self):
        folder = shutil.copytree(ROOT / "tests/models/saved_model", self.page.folder / ("é" * 60))
        self.page.drop(folder)
        self.page.find("#modes [value=weights]").click()
        self.page.press("Rewrite")
        self.assertEqual(self.page.download("Download model", "*.quant.tar.gz").read_bytes(), self.run_curl())

    def test_dropped_checkpoint_files_are_packed(self):
        self.page.drop(*(ROOT / "tests/models/checkpoint").iterdir())
        self.page.find("#modes [value=observe]").click()
        self.page.press("Inspect")
        self.page.wait_for("#report", "model.meta · observe")

    def test_a_file_that_has_changed_can_be_chosen_again(self):
        self.page.rewrite(graphs.ONE_LAYER)
        self.page.rewrite(graphs.WITH_FLOAT_OP)
        self.page.wait_for("#verdict", "1 op left in float")

    def test_nothing_is_sent_without_a_model_or_with_a_bad_number(self):
        self.page.press("Rewrite")
        self.assertEqual(self.browser.switch_to.active_element.get_attribute("id"), "model")
        self.page.fill(SAMPLE, weight_bits="99")
        self.page.press("Options")
        self.page.press("Rewrite")
        self.assertEqual(self.browser.switch_to.active_element.get_attribute("id"), "option-weight_bits")

    def test_an_upload_shows_its_progress_and_can_be_cancelled(self):
        self.page.fill(self.page.file(bytes(30_000_000), "large.pb"))
        self.browser.set_network_conditions(latency=0, download_throughput=-1, upload_throughput=200_000)
        self.addCleanup(self.browser.delete_network_conditions)
        self.page.press("Rewrite")
        self.page.wait_for("#status", "of 30.0 MB")
        self.assertTrue(0 < self.page.find("#sent").get_property("value") < 1)
        self.page.press("Cancel")
        self.page.wait_for("#status", "Cancelled")
        self.assertEqual(self.page.all(".problem"), [])

    def test_a_large_model_goes_through_a_job(self):
        self.page.rewrite(graphs.ONE_LAYER + b"\n" * 65_000_000)
        _, job = self.browser.current_url.split("#job/")
        self.assertIn(b"FakeQuant", self.page.download("Download model", f"{job}.pbtxt").read_bytes())

    def test_a_refusal_shows_its_nodes_and_the_next_step(self):
        self.page.rewrite(graphs.ALREADY_TRAINING)
        self.page.wait_for(".problem p", "Training op found in graph")
        self.assertEqual(self.page.texts(".problem dd"), ["descend ApplyGradientDescent"])
        self.page.press("Rewrite it as qdq-training")
        self.page.wait_for("#report", "model.pbtxt · qdq-training")

    def test_a_daemon_that_has_gone_is_named(self):
        self.daemon.stop()
        self.page.rewrite(SAMPLE)
        self.page.wait_for(".problem", "did not answer")

    def test_jobs_are_listed_opened_and_deleted(self):
        self.daemon.request("POST", "/v1/jobs", graphs.ALREADY_TRAINING)
        self.page.fill(SAMPLE)
        self.page.press("Queue")
        wait_until(lambda: self.page.texts("#jobs .badge") == ["succeeded", "failed"], "both jobs")
        self.page.find("#jobs a").click()
        want = self.daemon.request("POST", "/v1/rewrite", SAMPLE.read_bytes()).body
        self.assertEqual(self.page.download("Download model", "*.meta").read_bytes(), want)

        self.page.press("Jobs")
        self.page.press("Delete")
        self.browser.switch_to.alert.accept()
        wait_until(lambda: self.page.texts("#jobs .badge") == ["failed"], "one job")
        self.page.open(self.page.find("#jobs a").get_property("href"))
        self.page.wait_for("#report .problem", "descend")

    def test_jobs_come_a_page_at_a_time(self):
        made = [self.daemon.request("POST", "/v1/jobs", graphs.ONE_LAYER).json()["id"] for _ in range(27)]
        self.daemon.request("GET", f"/v1/jobs/{made[-1]}?wait=60")
        self.page.press("Jobs")
        self.page.press("Older")
        wait_until(lambda: self.page.texts("#jobs a") == made[1::-1], "the oldest two")
        self.page.find("#job-state").send_keys("failed")
        self.page.wait_for("#jobs", "No jobs")

    def test_a_token_is_asked_for_and_never_shown(self):
        with Daemon(env={"QUANTD_TOKEN": "a-secret-of-some-length"}) as guarded:
            self.page.open(guarded.url)
            self.page.rewrite(SAMPLE)
            self.page.press("Enter a token")
            self.page.keys("a-secret-of-some-length", Keys.ENTER)
            self.page.press("Rewrite")
            self.page.wait_for("#verdict", "Fully quantized")
        self.assertEqual(re.findall(r"Bearer (\S+)\"", self.page.texts("#curl")[0]), ["$QUANTD_TOKEN"])
        self.assertNotIn("a-secret", self.browser.page_source)
