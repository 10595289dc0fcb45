"""From a trained model and its samples to a .tflite file."""

import re

from tests.browser.page import SAMPLES, TRAINED, OwnDaemonTest
from tests.http import models
from tests.support import text_graphs as graphs
from tests.support.daemon import form, wait_until


class Tflite(OwnDaemonTest):
    def shown_ratio(self):
        wait_until(lambda: self.page.all("#verdict") and not self.page.all(".task"), "the report")
        return float(re.fullmatch(r"(Close to|Far from) float: (.*) dB", self.page.texts("#verdict")[0])[2])

    def report(self, query="", **more):
        parts = form(model=TRAINED.read_bytes(), samples=SAMPLES.read_bytes(), **more)
        return self.daemon.request("POST", f"/v1/inspect?mode=tflite&{query}", *parts).json()

    def test_a_dropped_model_and_samples_give_a_file_that_the_interpreter_runs(self):
        self.page.drop(TRAINED, SAMPLES)
        self.page.press("Make .tflite")
        shown, file = self.shown_ratio(), self.page.download("Download .tflite", "sample.tflite")
        ran = float(self.run_in("tf2", "run_tflite.py", file, TRAINED, SAMPLES))
        self.assertGreater(ran, 30)
        self.assertAlmostEqual(shown, self.report()["accuracy"]["outputs"][0]["snr_db"], delta=0.051)
        # The figure is for new samples and errs low, while the interpreter also ran those that tuned the file.
        self.assertTrue(shown <= ran < shown + 3, (shown, ran))

    def test_the_sample_and_the_same_files_dropped_apart_and_curl_give_one_file(self):
        self.page.press("Try the sample")
        file = self.page.download("Download .tflite", "sample.tflite").read_bytes()
        self.page.drop(self.page.file(TRAINED.read_bytes(), "mine.pb"))
        self.page.wait_for("#hint", "Now add samples")
        self.page.drop(self.page.file(SAMPLES.read_bytes(), "x.npy"))
        self.page.wait_for("#samples-name", "x.npy")
        self.assertEqual(self.page.curl().returncode, 0)
        self.assertEqual((self.page.folder / "mine.tflite").read_bytes(), file)

    def test_validation_samples_are_told_by_their_name_and_sent_to_the_mode_that_reads_them(self):
        content = SAMPLES.read_bytes()
        files = {"mine.pb": TRAINED.read_bytes(), "x.npy": content, "validation.npy": content}
        self.page.drop(*(self.page.file(content, name) for name, content in files.items()))
        self.assertEqual(self.page.texts(".slot strong"), [*files, ""])
        self.page.wait_for("#curl", "-F validation=@validation.npy")
        self.page.press("Make .tflite")
        accuracy = self.report(validation=content)["accuracy"]
        self.page.wait_for(".closeness", f"On {accuracy['held_out']} held-out samples")
        self.page.wait_for(".closeness", f"an R² of {accuracy['outputs'][0]['r2']:g},")
        self.page.find("#modes [value=convert]").click()
        self.page.wait_for("#hint", "reads no validation")
        self.assertNotIn("validation", self.page.texts("#curl")[0])

    def test_a_model_with_quantizers_is_also_compared_with_its_simulation(self):
        parts = form(model=TRAINED.read_bytes(), samples=SAMPLES.read_bytes())
        self.page.drop(
            self.page.file(self.daemon.request("POST", "/v1/rewrite?mode=convert", *parts).body, "q.pb"), SAMPLES
        )
        self.page.press("Make .tflite")
        self.page.find(".closeness")
        self.assertRegex(self.page.texts(".closeness")[0], r"trained quantizers on, it has [\d.]+ dB and an R² of \d")

    def test_a_file_that_is_refused_for_its_accuracy_is_not_called_close(self):
        self.page.drop(SAMPLES)
        self.page.rewrite(TRAINED, "tflite", min_snr="300", min_r2="off")
        self.page.wait_for(".problem h2", "accuracy not met")
        self.assertEqual(self.page.texts("#verdict"), ["Not close enough to float"])
        self.assertEqual(self.jobs()[0]["options"], {"mode": "tflite", "min_snr": "300", "min_r2": "off"})

    def test_the_graph_and_the_chart_show_where_the_error_arises(self):
        self.page.press("Try the sample")
        report = self.report()
        ratios = [match["result_snr_db"] for match in report["matches"]]
        self.page.find("#chart rect")
        heights = [bar.rect["height"] for bar in self.page.all("#chart rect")]
        for height, ratio in zip(heights, ratios, strict=True):
            self.assertAlmostEqual(height / heights[0], ratio / ratios[0], delta=0.02)
        worst = report["accuracy"]["worst"]
        self.assertEqual(self.page.texts("#worst .name"), [harm["tensor"] for harm in worst])
        self.assertEqual(self.page.texts("#worst button.remedy"), [harm["remedy"]["text"] for harm in worst])
        marked = [title.split("\n")[0] for title in self.page.texts("#graph .noisy title")]
        self.assertIn(worst[0]["node"], marked)
        self.assertNotIn(worst[-1]["node"], marked)

    def test_a_remedy_repeats_the_call_with_its_options(self):
        self.page.press("Try the sample")
        before = self.shown_ratio()
        self.page.find("#worst button.remedy").click()
        self.assertGreater(self.shown_ratio(), before)
        self.page.wait_for("#before .good", f"From float: better{before} dB")
        options = self.report()["accuracy"]["worst"][0]["remedy"]["options"]
        self.assertEqual(self.page.find("#option-precision").get_property("value"), options["precision"])

    def test_a_poor_result_is_called_so_and_its_warning_leads_to_a_better_one(self):
        self.page.drop(SAMPLES)
        self.page.rewrite(TRAINED, "tflite", weight_bits="4", tune="false")
        poor = self.shown_ratio()
        self.page.wait_for("#verdict", "Far from float")
        self.page.find("#warnings button.remedy").click()
        self.assertGreater(self.shown_ratio(), poor)

    def test_a_device_gives_its_arena_and_its_header(self):
        self.page.drop(TRAINED, SAMPLES)
        self.page.choose("device", "micro")
        self.page.send()
        arena = self.report("device=micro")["tflite"]["arena_bytes"]
        self.page.wait_for("#terminals", f"{arena:,} bytes")
        self.page.press("Make a C header")
        header = self.page.download("Download .h", "sample.h").read_text()
        self.assertRegex(header, rf"model_arena_size\D+{arena}\b")
        self.page.find("#modes [value=weights]").click()
        self.assertNotRegex(self.page.texts("#curl")[0], "device|header")

    def test_an_npu_names_what_stays_on_the_cpu(self):
        self.page.drop(SAMPLES)
        self.page.choose("device", "ethos-u55")
        self.page.rewrite(TRAINED, "tflite", io="float")
        left = self.report("device=ethos-u55&io=float")["tflite"]["cpu_operators"]
        self.assertTrue(left)
        self.page.wait_for("#terminals", f"stay on the CPU{', '.join(left)}")

    def test_a_file_over_its_limits_is_not_called_close_and_the_remedy_gives_it(self):
        self.page.drop(SAMPLES)
        self.page.rewrite(TRAINED, "tflite", max_flash="100", max_ram="100")
        self.assertEqual(self.page.texts(".problem h2, #verdict"), ["does not fit", "It does not fit"])
        self.page.find(".problem button.remedy").click()
        file = self.page.download("Download .tflite", "sample.tflite")
        self.assertLessEqual(file.stat().st_size, int(self.page.find("#option-max_flash").get_property("value")))

    def test_states_are_listed_with_the_outputs_that_feed_them(self):
        state = models.INPUT.replace('"x"', '"h"') + models.node("sum", "AddV2", "layer", "h")
        model = graphs.graph(graphs.dense("layer", "x"), state, models.node("next", "Tanh", "sum"))
        self.page.drop(self.page.file(models.npy(32, 2), "x.npy"))
        self.page.rewrite(model, "tflite", states="h=next")
        self.page.wait_for("#terminals", "Feed next back to h")

    def test_each_mode_says_what_its_file_is(self):
        self.page.drop(TRAINED, SAMPLES)
        said = {}
        for mode in self.page.texts("#modes strong"):
            self.page.find(f"#modes [value={mode}]").click()
            self.page.send()
            self.page.wait_for("#report", f"sample.pb · {mode}")
            said[mode] = self.page.texts("#verdict, #next p")
        self.assertEqual(len({step for _, step in said.values()}), len(said))
        self.assertIn("Still in float", said["observe"][0])
        self.assertIn("ranges.json", said["observe"][1])
