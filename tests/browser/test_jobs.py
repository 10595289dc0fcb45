"""Jobs, and work in progress: several things at once, and cancelling one of them."""

import re

from selenium.webdriver import ActionChains

from tests.browser.page import FORWARD, SAMPLES, TRAINED, OwnDaemonTest
from tests.http import models
from tests.support import text_graphs as graphs
from tests.support.daemon import form, wait_until


class Jobs(OwnDaemonTest):
    def open_job(self, name):
        self.page.press("Jobs")
        self.page.press(name)

    def start_slow_upload(self):
        self.page.fill(self.page.file(graphs.ONE_LAYER + b"\n" * 30_000_000, "large.pbtxt"))
        self.throttle(upload=400_000)
        self.page.send()
        self.page.wait_for(".task", "of 30.0 MB")

    def test_jobs_are_listed_opened_and_deleted_by_name(self):
        self.queue(graphs.ALREADY_TRAINING)
        self.page.fill(FORWARD)
        self.page.press("Queue")
        wait_until(lambda: self.page.texts("#jobs .badge") == ["succeeded", "failed"], "both jobs")
        self.page.press("sample.meta")
        want = self.daemon.request("POST", "/v1/rewrite", FORWARD.read_bytes()).body
        self.assertEqual(self.page.download("Download model", "sample.quant.meta").read_bytes(), want)

        self.page.press("Jobs")
        self.page.press("Delete")
        self.browser.switch_to.alert.accept()
        wait_until(lambda: self.page.texts("#jobs .badge") == ["failed"], "one job")
        self.page.open(self.page.find("#jobs a").get_property("href"))
        self.page.wait_for("#report .problem", "descend")

    def test_jobs_come_a_page_at_a_time_and_an_empty_filter_says_so(self):
        made = [self.queue(graphs.ONE_LAYER, f"name=n{i}") for i in range(27)]
        self.daemon.request("GET", f"/v1/jobs/{made[-1]}?wait=60")
        self.page.press("Jobs")
        self.page.press("Older")
        wait_until(lambda: self.page.texts("#jobs a") == ["n1", "n0"], "the oldest two")
        self.page.find("#job-state").send_keys("failed")
        self.page.wait_for("#jobs", "There is no failed job")

    def test_a_row_has_the_ratio_and_the_size_and_room_for_its_name(self):
        self.resize(1024, 768)
        body, headers = form(model=TRAINED.read_bytes(), samples=SAMPLES.read_bytes())
        job = self.queue(body, f"name=keyword_spotter.pb&precision={'expand/*:w8a8,' * 9}expand/*:w8a8", headers)
        self.page.press("Jobs")
        self.page.find("#jobs .succeeded")
        report = self.daemon.request("GET", f"/v1/jobs/{job}/report").json()
        ratio, size = map(float, re.match(r"(\S+)\sdB, (\S+)\skB", self.page.texts("#jobs td")[4]).groups())
        self.assertAlmostEqual(ratio, report["accuracy"]["outputs"][0]["snr_db"], delta=0.051)
        self.assertAlmostEqual(size, len(self.daemon.request("GET", f"/v1/jobs/{job}/model").body) / 1000, delta=0.051)
        self.assertLess(self.page.find("#jobs a").rect["height"], 20)

    def test_a_row_is_short_on_a_phone(self):
        self.resize(390, 800)
        self.queue(graphs.ONE_LAYER, f"name={'long' * 20}&weight_bits=4&symmetric=true&exclude=some/long/scope/*")
        self.page.press("Jobs")
        self.assertLess(self.page.find("#jobs tbody tr").rect["height"], 110)
        self.assertTrue(self.page.is_in_sight(self.page.control("Delete")))

    def test_a_large_model_goes_through_a_job_and_keeps_its_name(self):
        self.page.rewrite(graphs.ONE_LAYER + b"\n" * 65_000_000)
        self.assertIn("#job/", self.browser.current_url)
        self.page.wait_for("#report", "model.pbtxt · training")
        self.assertIn(b"FakeQuant", self.page.download("Download model", "model.quant.pbtxt").read_bytes())

    def test_a_double_click_makes_one_job(self):
        self.page.fill(graphs.ONE_LAYER)
        ActionChains(self.browser).double_click(self.page.control("Queue")).perform()
        self.page.find("#jobs .badge")
        self.page.press("Queue")  # a second click that comes after the answer to the first
        wait_until(lambda: not self.page.all(".task"), "the submission")
        self.assertEqual(len(self.jobs()), 1)

    def test_the_buttons_of_a_job_act_on_its_own_model_and_leave_another_in_the_form(self):
        self.page.fill(self.page.file(graphs.WITH_FLOAT_OP, "first.pbtxt"), strict="true")
        self.page.press("Queue")
        self.page.find("#jobs .badge")
        for label, outcome in (("Rewrite it without strict", "1 op left in float"), ("Exclude this layer", "1 of 2")):
            self.page.fill(self.page.file(graphs.ONE_LAYER, "second.pbtxt"))
            self.open_job("first.pbtxt")
            self.page.find("#graph .quantized").click()
            self.page.press(label)
            wait_until(lambda: "#job/" not in self.browser.current_url and not self.page.all(".task"), "the result")
            self.page.wait_for("#verdict, .figures", outcome)
            self.page.wait_for("#report", "first.pbtxt · training")
            self.assertEqual(self.page.texts("#model-name, #changed"), ["second.pbtxt", "strict"])

    def test_the_buttons_of_a_job_from_elsewhere_ask_for_its_model(self):
        self.queue(graphs.WITH_FLOAT_OP, "name=theirs.pb&strict=true&weight_bits=4")
        self.page.fill(graphs.ONE_LAYER)
        self.open_job("theirs.pb")
        self.page.press("Rewrite it without strict")
        self.page.wait_for("#notice", "does not have the files of theirs.pb")
        self.assertEqual(self.page.texts("#model-name, #changed"), ["model.pbtxt", ""])
        self.page.drop(self.page.file(graphs.WITH_FLOAT_OP, "theirs.pb"))
        self.assertEqual(self.page.texts("#changed"), ["weight_bits"])
        self.page.send()
        self.page.wait_for("#verdict", "1 op left in float")

    def test_an_upload_shows_its_progress_with_the_options_open_and_can_be_cancelled(self):
        self.page.press("Options")
        self.start_slow_upload()
        bar = self.page.find(".task progress")
        self.assertTrue(0 < bar.get_property("value") < 1)
        for size in ((1280, 600), (390, 700)):
            self.resize(*size)
            self.assertTrue(self.page.is_in_sight(bar), size)
        self.browser.execute_script("scrollTo(0, 0)")
        self.assertTrue(self.page.is_in_sight(bar) and self.page.is_in_sight(self.page.control("Jobs")))
        self.page.press("Cancel")
        self.page.wait_for(".task", "Cancelled")
        self.assertEqual(self.page.all(".problem"), [])

    def test_an_upload_goes_on_while_a_job_is_opened_and_downloaded(self):
        self.queue(graphs.WITH_FLOAT_OP, "name=other.pbtxt")
        self.start_slow_upload()
        self.open_job("other.pbtxt")
        self.page.download("Download model", "other.quant.pbtxt")
        self.page.wait_for(".task", "Uploading")
        self.throttle()
        self.page.wait_for(".task", "Done")
        self.assertEqual(self.page.texts("#verdict"), ["1 op left in float"])
        self.page.find(".task button").click()
        self.page.wait_for("#report", "large.pbtxt · training")

    def test_cancel_deletes_the_job_whose_progress_it_shows(self):
        slow = models.slow_to_calibrate()
        self.page.drop(self.page.file(slow["model"], "slow.pb"), self.page.file(slow["samples"], "x.npy"))
        self.page.send()
        self.page.wait_for(".task", "Running: ")
        self.page.find(".task progress[value]")
        self.page.press("Cancel")
        self.page.wait_for(".task", "Cancelled")
        self.assertEqual(self.jobs(), [])

    def test_cancel_stops_a_download(self):
        self.queue(FORWARD.read_bytes(), "name=slow.meta")
        self.open_job("slow.meta")
        self.page.find("#verdict")
        self.throttle(download=5000)
        self.page.press("Download model")
        self.page.wait_for(".task", "Downloading: ")
        self.page.press("Cancel")
        self.page.wait_for(".task", "Cancelled")
        self.throttle()
        self.page.download("Download report", "*.json")
        self.assertEqual([*self.page.folder.glob("*.quant.*")], [])

    def test_the_page_of_a_job_waits_for_the_daemon_to_come_back(self):
        job = self.queue(graphs.ONE_LAYER)
        self.daemon.stop()
        self.browser.execute_script("location.hash = arguments[0]", f"#job/{job}")
        self.page.wait_for("#waiting", "does not answer")
        self.restart_daemon()
        self.page.wait_for("#verdict", "Fully quantized")
