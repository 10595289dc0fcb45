"""The form: its files, the calls that it makes, and the same calls with curl."""

import json
import re
import shutil

from selenium.webdriver import Keys

from tests.browser.page import FORWARD, SAMPLES, TRAINED, OwnDaemonTest
from tests.http.models import tar
from tests.support import text_graphs as graphs
from tests.support.daemon import ROOT, Daemon, wait_until

SAVED_MODEL = ROOT / "tests/models/saved_model"
RANGES = b'{"x": [0, 1], "layer": [0, 6]}'


class Request(OwnDaemonTest):
    def assert_curl_gives_the_download(self, pattern):
        downloaded = self.page.download("Download model", pattern)
        content = downloaded.read_bytes()
        downloaded.unlink()
        self.assertEqual(self.page.curl().returncode, 0)
        (written,) = self.page.folder.glob(pattern)
        self.assertEqual(written.read_bytes(), content)
        return content

    def test_the_page_stays_on_its_own_host_under_a_strict_policy(self):
        policy = self.daemon.request("GET", "/").headers["Content-Security-Policy"]
        self.assertIn("default-src 'none'", policy)
        self.assertNotRegex(policy, r"unsafe|\*|http|data:")
        loaded = self.browser.execute_script("return performance.getEntriesByType('resource').map((e) => e.name)")
        self.assertEqual({name.split("/")[2] for name in loaded}, {f"127.0.0.1:{self.daemon.port}"})
        for file in (ROOT / "daemon/page").rglob("*.*"):
            reply = self.daemon.request("GET", f"/{file.relative_to(ROOT / 'daemon')}")
            if file.suffix in (".ts", ".am"):
                self.assertEqual(reply.status, 404)
            elif file.suffix in (".js", ".css", ".svg"):
                self.assertEqual(reply.body, file.read_bytes(), file.name)

    def test_the_form_has_every_option(self):
        options = self.daemon.request("POST", "/v1/inspect", FORWARD.read_bytes()).json()["options"]
        self.assertLessEqual(set(options), {"mode", *self.page.texts(".field code")})
        modes = self.daemon.request("GET", "/v1/openapi.json").json()["components"]["parameters"]["mode"]
        self.assertCountEqual(self.page.texts("#modes strong"), modes["schema"]["enum"])
        self.assertNotIn("", self.page.texts("#modes small, .field small"))

    def test_the_download_and_the_curl_line_give_the_routes_bytes(self):
        model = self.page.file(FORWARD.read_bytes(), "-it's $(a) model.meta")
        self.page.rewrite(model, weight_bits="4", symmetric="true", exclude="a'&b")
        path = "/v1/rewrite?weight_bits=4&symmetric=true&exclude=a'%26b"
        want = self.daemon.request("POST", path, FORWARD.read_bytes()).body
        self.assertEqual(self.assert_curl_gives_the_download("*model.quant.meta"), want)
        self.assertEqual(json.loads(self.page.download("Download report", "*.json").read_text())["mode"], "training")

    def test_dropped_checkpoint_files_are_packed(self):
        self.page.drop(*(ROOT / "tests/models/checkpoint").iterdir())
        self.page.wait_for("#model-name", "model.meta")
        self.page.find("#modes [value=observe]").click()
        self.page.press("Inspect")
        self.page.wait_for("#report", "model.meta · observe")

    def test_a_file_that_has_changed_can_be_chosen_again(self):
        self.page.rewrite(graphs.ONE_LAYER)
        self.page.rewrite(graphs.WITH_FLOAT_OP)
        self.page.wait_for("#verdict", "1 op left in float")

    def test_nothing_is_sent_without_a_model_or_with_a_bad_number(self):
        self.page.send()
        self.assertEqual(self.browser.switch_to.active_element.get_attribute("id"), "model")
        self.page.fill(FORWARD, weight_bits="99")
        self.page.press("Options")
        self.page.send()
        self.assertEqual(self.browser.switch_to.active_element.get_attribute("id"), "option-weight_bits")

    def test_a_refusal_shows_its_nodes_and_the_next_step(self):
        self.page.rewrite(graphs.ALREADY_TRAINING)
        self.page.wait_for(".problem p", "Training op found in graph")
        self.assertEqual(self.page.texts(".problem dd"), ["descend ApplyGradientDescent"])
        self.page.press("Add quantizers to the graph as it is")
        self.page.wait_for("#report", "model.pbtxt · qdq-training")

    def test_the_mode_follows_the_files_until_the_user_chooses_one(self):
        ranges = self.page.file(RANGES, "ranges.json")
        for path, mode in ((FORWARD, "training"), (TRAINED, "tflite"), (ranges, "convert"), (SAMPLES, "tflite")):
            self.page.drop(path)
            self.page.wait_for(".slot strong", path.name)
            self.assertEqual(self.page.mode(), mode)
        self.page.find("#modes [value=weights]").click()
        self.page.drop(FORWARD)
        self.page.wait_for("#model-name", FORWARD.name)
        self.assertEqual(self.page.mode(), "weights")
        self.page.wait_for("#hint", "reads no samples")

    def test_dropped_ranges_join_the_model_and_can_be_removed(self):
        self.page.drop(self.page.file(graphs.ONE_LAYER, "a;b,c.pbtxt"))
        self.page.drop(self.page.file(RANGES, "my ranges.json"))
        self.page.wait_for("#ranges-name", "my ranges.json")
        self.page.send()
        self.page.find("#graph .mark").click()
        self.page.wait_for("#detail", "0 to 6")
        self.assert_curl_gives_the_download("*.quant.pbtxt")
        self.page.find("#ranges-remove").click()
        self.page.find("#modes [value=convert]").click()
        self.page.send()
        self.page.wait_for(".problem h2", "missing ranges")

    def test_several_files_of_samples_are_not_guessed_at(self):
        self.page.drop(TRAINED, SAMPLES, self.page.file(SAMPLES.read_bytes(), "labels.npy"))
        self.page.wait_for("#notice", "Several files could be the samples")
        self.assertEqual(self.page.texts(".slot strong"), ["sample.pb", "", "", ""])

    def test_a_dropped_folder_is_packed(self):
        self.page.drop(shutil.copytree(SAVED_MODEL, self.page.folder / ("é" * 60)))
        self.page.find("#modes [value=weights]").click()
        self.page.send()
        self.assert_curl_gives_the_download("*.quant.tar.gz")

    def test_a_saved_model_is_chosen_as_a_folder_or_as_its_files_together_or_apart(self):
        report = self.daemon.request("POST", "/v1/inspect?mode=weights", tar(SAVED_MODEL)).json()
        stored = report["summary"]["layers_quantized"]
        graph, weights = SAVED_MODEL / "saved_model.pb", [*(SAVED_MODEL / "variables").iterdir()]
        for picker, *choices in (
            ("#folder", [SAVED_MODEL]),
            ("#model", [graph, *weights]),
            ("#model", [graph], weights),
        ):
            with self.subTest(choices):
                self.page.open(self.daemon.url)
                for paths in choices:
                    self.page.find(picker).send_keys("\n".join(map(str, paths)))
                self.page.wait_for("#model-name", "saved_model")
                self.page.find("#modes [value=weights]").click()
                self.page.send()
                self.page.find("#verdict, .problem")
                self.assertEqual(self.page.texts("#verdict, .problem p"), [f"{stored} of 2 layers quantized"])

    def test_a_refused_curl_command_keeps_the_last_good_model(self):
        self.page.fill(graphs.ONE_LAYER)
        self.assertEqual(self.page.curl().returncode, 0)
        self.page.file(graphs.ALREADY_TRAINING)
        refused = self.page.curl()
        self.assertNotEqual(refused.returncode, 0)
        self.assertEqual(json.loads(refused.stdout)["code"], "training_ops_found")
        self.assertIn(b"FakeQuant", (self.page.folder / "model.quant.pbtxt").read_bytes())

    def test_the_curl_command_follows_the_button(self):
        self.page.fill(graphs.ONE_LAYER)
        self.page.press("Inspect")
        self.page.find("#verdict")
        self.assertEqual(json.loads(self.page.curl().stdout)["summary"]["layers"], 1)
        self.page.press("Queue")
        job = json.loads(self.page.curl().stdout)
        self.assertEqual((job["name"], job["options"]), ("model.pbtxt", {"mode": "training"}))

    def test_a_new_model_takes_the_old_result_away(self):
        self.page.rewrite(graphs.WITH_FLOAT_OP, strict="true")
        self.page.drop(TRAINED)
        self.page.wait_for("#model-name", TRAINED.name)
        self.assertEqual(self.page.all("#report *"), [])

    def test_a_new_result_is_shown_from_its_top(self):
        for size in ((1280, 600), (390, 700)):
            with self.subTest(size):
                self.resize(1440, 1000)
                self.page.open(self.daemon.url)
                self.page.rewrite(graphs.WITH_FLOAT_OP)
                self.page.press("Options")
                self.page.find("#option-strict").send_keys("true")
                self.resize(*size)
                self.browser.execute_script("document.querySelector('main').scrollTop = 9999")
                self.page.send()
                self.assertTrue(self.page.is_in_sight(self.page.find(".problem h2")))

    def test_the_api_link_leaves_the_form_as_it_is(self):
        self.page.fill(FORWARD)
        own = self.browser.current_window_handle
        self.page.press("API")
        (other,) = wait_until(lambda: set(self.browser.window_handles) - {own}, "a second tab")
        self.browser.switch_to.window(other)
        self.browser.close()
        self.browser.switch_to.window(own)
        self.assertEqual(self.page.texts("#model-name"), ["sample.meta"])

    def test_a_token_is_asked_for_checked_and_never_shown(self):
        with Daemon(env={"QUANTD_TOKEN": "a-secret-of-some-length"}) as guarded:
            self.page.open(guarded.url)
            self.page.rewrite(FORWARD)
            self.page.press("Enter a token")
            self.page.keys("a-wrong-one", Keys.ENTER)
            self.page.wait_for("#token-problem", "does not accept")
            self.page.keys("a-secret-of-some-length", Keys.ENTER)
            self.page.wait_for("#open-token", "Token accepted")
            self.page.wait_for("#verdict", "Fully quantized")
        self.assertEqual(re.findall(r"Bearer (\S+)\"", self.page.texts("#curl")[0]), ["$QUANTD_TOKEN"])
        self.assertNotIn("a-secret", self.browser.page_source)
