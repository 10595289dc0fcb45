"""Remedies change the call in the form, and each result has its place in the browser's history."""

from selenium.webdriver import ActionChains

from tests.browser.page import SAMPLES, TRAINED, OwnDaemonTest
from tests.http import models
from tests.support import text_graphs as graphs
from tests.support.daemon import wait_until


class Remedies(OwnDaemonTest):
    def test_a_remedy_keeps_the_files_that_were_added_since(self):
        self.page.rewrite(TRAINED, "weights")
        self.page.find("#samples").send_keys(str(SAMPLES))
        self.page.wait_for("#outdated", "The form has changed since this result: samples")
        self.page.press("Make a .tflite from samples")
        self.page.wait_for("#verdict", "Close to float")
        self.assertEqual(self.page.texts("#samples-name, #outdated"), ["sample.npy", ""])

    def test_trying_again_keeps_them_too(self):
        self.daemon.stop()
        self.page.rewrite(TRAINED, "tflite")
        self.assertEqual(self.page.texts(".problem p"), ["The daemon did not answer. Is it running?"])
        self.page.drop(SAMPLES)
        self.restart_daemon()
        self.page.press("Try again")
        self.page.wait_for("#verdict", "Close to float")

    def test_a_remedy_of_a_reopened_job_takes_the_files_in_the_form(self):
        job = self.queue(TRAINED.read_bytes(), "name=sample.pb&mode=weights&exclude=expand/*")
        self.page.open(f"{self.daemon.url}/#job/{job}")
        self.page.find("#verdict")
        self.page.drop(TRAINED, SAMPLES)
        self.page.press("Make a .tflite from samples")
        self.page.wait_for("#report", "sample.pb · tflite")
        self.assertEqual(self.jobs()[0]["options"], {"mode": "tflite", "exclude": "expand/*"})
        self.assertRegex(self.page.texts("#verdict.float")[0], r"dB, with \d ops? left in float")

    def test_a_double_click_on_a_remedy_or_on_the_sample_makes_one_job(self):
        for count, selector in enumerate(("#try", "#worst button.remedy"), 1):
            ActionChains(self.browser).double_click(self.page.find(selector)).perform()
            wait_until(lambda: len(self.jobs()) >= count, "the job")  # noqa: B023
            wait_until(lambda: self.page.all("#verdict") and not self.page.all(".task"), "the result")
            self.assertEqual(len(self.jobs()), count)

    def test_the_next_model_gets_the_users_options_and_not_a_remedys(self):
        self.page.rewrite(graphs.WITH_FLOAT_OP, strict="true", weight_bits="4")
        self.page.press("Rewrite it without strict")
        self.page.find("#graph .quantized").click()
        self.page.press("Exclude this layer")
        self.page.wait_for(".figures", "1 of 2")
        self.assertEqual(self.page.texts("#changed"), ["weight_bits, exclude"])
        self.page.drop(self.page.file(graphs.ONE_LAYER, "next.pbtxt"))
        self.assertEqual(self.page.texts("#changed"), ["weight_bits, strict"])

    def test_a_remedy_that_does_harm_is_set_beside_the_result_before_and_can_be_undone(self):
        self.page.drop(self.page.file(models.npy(16, 2), "x.npy"))
        self.page.rewrite(graphs.ONE_LAYER, "tflite")
        first = self.page.texts("#verdict, #before")
        self.page.find("#graph .quantized").click()
        self.page.press("Exclude this layer")
        self.page.wait_for("#verdict.float", "No layer is quantized")
        self.assertEqual(self.page.texts("#before code"), ["exclude=layer"])
        self.assertIn("Layers quantized: worse1 → 0", self.page.texts("#before .failed"))
        self.page.press("Go back to it")
        self.assertEqual(self.page.texts("#changed, #verdict, #before"), ["", *first])


class History(OwnDaemonTest):
    def test_back_and_forward_go_through_the_results_and_mark_the_old_ones(self):
        self.page.rewrite(self.page.file(graphs.ONE_LAYER, "first.pbtxt"))
        self.page.rewrite(self.page.file(graphs.WITH_FLOAT_OP, "second.pbtxt"))
        self.browser.back()
        wait_until(self.page.find("#welcome").is_displayed, "the welcome")
        self.browser.back()
        self.page.wait_for("#outdated", "The form no longer holds first.pbtxt")
        self.assertIn(b"FakeQuant", self.page.download("Download model", "first.quant.pbtxt").read_bytes())
        self.page.press("Put its call back")
        self.assertEqual(self.page.texts("#model-name, #outdated"), ["first.pbtxt", ""])
        self.browser.execute_script("history.go(2)")
        self.page.wait_for("#report", "second.pbtxt · training")
        self.browser.refresh()
        self.page.wait_for("#report", "no longer has that result")

    def test_a_running_job_outlasts_a_reload_and_is_cancelled_by_name_after_a_question(self):
        slow = models.slow_to_calibrate()
        self.page.drop(self.page.file(slow["model"], "slow.pb"), self.page.file(slow["samples"], "x.npy"))
        self.page.send()
        wait_until(lambda: "#job/" in self.browser.current_url, "the job's address")
        self.browser.refresh()
        self.page.wait_for("#waiting h2", "slow.pb")
        self.page.press("Cancel the job")
        self.assertIn("Cancel the job slow.pb", self.browser.switch_to.alert.text)
        self.browser.switch_to.alert.dismiss()
        self.assertEqual(len(self.jobs()), 1)
        self.page.press("Cancel the job")
        self.browser.switch_to.alert.accept()
        self.page.wait_for("#jobs", "No jobs")

    def test_the_row_of_a_failure_goes_with_the_next_work(self):
        self.page.open(f"{self.daemon.url}/#job/{self.queue(graphs.ONE_LAYER, 'name=one.pbtxt')}")
        self.page.find("#verdict")
        self.daemon.stop()
        self.page.press("Download model")
        self.page.wait_for(".task.failed", "did not answer")
        self.restart_daemon()
        self.page.download("Download model", "one.quant.pbtxt")
        self.assertEqual(self.page.all(".task"), [])
