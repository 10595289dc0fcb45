"""The report: its graph, chart, table and selection."""

import gzip

from selenium.webdriver import Keys

from tests.browser.page import FORWARD, SAMPLES, TRAINED, PageTest
from tests.support import text_graphs as graphs
from tests.support.daemon import ROOT, Daemon, wait_until

NAMES = "#layers td:nth-child(2)"


def chain(length):
    return graphs.graph(*(graphs.dense(f"n{i + 1}", f"n{i}" if i else "x") for i in range(length)))


class Report(PageTest):
    @classmethod
    def setUpClass(cls):
        cls.daemon = cls.enterClassContext(Daemon())
        super().setUpClass()

    def setUp(self):
        super().setUp()
        self.page.open(self.daemon.url)

    def boxes(self):
        """Where each entry of the graph is drawn, by name."""
        return self.browser.execute_script("""
            return Object.fromEntries([...document.querySelectorAll("#graph .mark")].map((mark) =>
                [mark.firstChild.textContent.split("\\n")[0], mark.getBoundingClientRect().toJSON()]))""")

    def test_each_state_has_its_colour_in_light_and_in_dark(self):
        self.page.rewrite(FORWARD, exclude="expand/*")
        colours = []
        for scheme in ("dark", "light"):
            self.page.devtools("Emulation.setEmulatedMedia", features=[dict(name="prefers-color-scheme", value=scheme)])
            marks = (self.page.find(f"#graph .{state}") for state in ("quantized", "folded", "float"))
            colours += [mark.value_of_css_property("fill") for mark in marks]
        self.assertEqual(len(set(colours)), 6, colours)

    def test_a_click_gives_the_reason(self):
        self.page.rewrite(graphs.WITH_FLOAT_OP)
        self.assertEqual(self.page.texts("#verdict"), ["1 op left in float"])
        boxes = self.boxes()
        self.assertEqual(sorted(boxes, key=lambda name: boxes[name]["x"]), ["layer", "curve", "last"])
        self.page.find("#graph .quantized").click()
        self.page.wait_for("#detail", "weights, 8 bits")
        self.page.find("#graph .float").click()
        (skip,) = self.daemon.request("POST", "/v1/inspect", graphs.WITH_FLOAT_OP).json()["skipped"]
        self.assertEqual(self.page.texts("#detail .callout"), [skip["detail"]])
        self.assertEqual(self.page.texts("#layers [aria-current] .name"), ["curve"])

    def test_the_table_searches_filters_and_sorts(self):
        self.page.rewrite(graphs.WITH_FLOAT_OP)
        self.page.press("Name")
        self.assertEqual(self.page.texts(NAMES), ["curve", "last", "layer"])
        self.page.press("Name")
        self.page.find("#search").send_keys("matMUL la")
        self.assertEqual(self.page.texts(NAMES), ["layer", "last"])
        self.assertEqual(len(self.page.all("#graph .faded")), 1)
        self.page.find("#search").send_keys(Keys.BACKSPACE * 9)
        self.page.press("Float")
        self.assertEqual(self.page.texts(NAMES), ["curve"])

    def test_the_chart_leads_to_the_layer_to_exclude(self):
        model = ROOT / "tests/models/frozen.pb"
        self.page.rewrite(model, "observe", weight_bits="4")
        report = self.daemon.request("POST", "/v1/inspect?mode=observe&weight_bits=4", model.read_bytes()).json()
        ratios = {match["layer"]: match["snr_db"] for match in report["matches"]}
        self.page.find("#chart rect")
        bars = self.page.all("#chart rect")
        for bar, ratio in zip(bars, ratios.values(), strict=True):
            self.assertAlmostEqual(bar.rect["height"] / bars[0].rect["height"], ratio / [*ratios.values()][0], 1)
        min(bars, key=lambda bar: bar.rect["height"]).click()
        self.page.press("Exclude this layer")
        self.page.wait_for(".figures", "1 of 2")
        self.assertEqual(self.page.find("#option-exclude").get_property("value"), min(ratios, key=ratios.get))

    def test_a_strict_refusal_comes_with_its_report(self):
        self.page.rewrite(graphs.WITH_FLOAT_OP, strict="true")
        self.assertEqual(self.page.texts(".problem h2, #detail h3"), ["not fully quantized", "curve"])

    def tab_to(self, name, most=25):
        for _ in range(most):
            self.page.keys(Keys.TAB)
            if self.page.focused().accessible_name.startswith(name):
                return
        self.fail(f"{most} tabs do not reach {name}")

    def test_it_works_by_keyboard(self):
        self.page.find("#model").send_keys(str(self.page.file(graphs.WITH_FLOAT_OP)))
        self.tab_to("tflite")
        self.page.keys(*[Keys.DOWN] * 5, Keys.ENTER)
        self.page.wait_for("#report", "· eval")
        self.tab_to("The layers")
        for key, name in ((Keys.HOME, "layer"), (Keys.RIGHT, "curve"), (Keys.END, "last"), (Keys.RIGHT, "last")):
            self.page.keys(key)
            self.assertEqual(self.page.texts("#detail h3"), [name])
        self.tab_to("last")
        self.page.keys(Keys.UP, Keys.ENTER)
        self.assertEqual((self.page.focused().accessible_name, self.page.texts("#detail h3")), ("Selection", ["curve"]))
        self.page.keys(Keys.ESCAPE)
        self.assertEqual((self.page.focused().accessible_name, self.page.texts("#detail h3")), ("curve", []))

    def test_the_selection_is_a_few_tabs_away_never_covers_the_focus_and_closes(self):
        self.resize(1024, 768)
        self.page.rewrite(chain(160))
        self.tab_to("The layers")
        self.page.keys(Keys.HOME)
        self.tab_to("n1", most=8)
        for key in (*[Keys.DOWN] * 16, Keys.END):
            self.page.keys(key)
            self.assertTrue(self.page.is_in_sight(self.page.focused()), self.page.focused().text)
        self.tab_to("Close", most=1)
        self.page.keys(Keys.ENTER)
        self.assertEqual((self.page.focused().text, self.page.all("#detail h3")), ("n160", []))

    def test_the_search_finds_quantizers_weights_and_folded_batch_norms(self):
        self.page.rewrite(FORWARD)
        for words, names in (
            ("expand/act_quant", ["expand/Conv2D"]),
            ("pool/output_quant", ["pool"]),
            ("residual/output_quant", ["residual"]),
            ("logits/weights", ["logits/MatMul"]),
            ("project/FusedBatchNormV3", ["project/Conv2D"]),
        ):
            self.page.find("#search").send_keys(Keys.CONTROL, "a", Keys.NULL, words)
            self.assertEqual(self.page.texts(NAMES), names)

    def test_the_graph_scrolls_to_a_match(self):
        self.page.rewrite(chain(1500))
        self.page.find("#search").send_keys("n1500")
        self.assertTrue(self.page.is_in_sight(self.page.find("#graph .mark:not(.faded)")))
        self.assertTrue(self.page.is_in_sight(self.page.find("#search")))

    def test_the_graph_and_the_table_scroll_to_each_others_selection(self):
        self.page.rewrite(chain(1500))
        script = """const [outer, inner] = [arguments[0].closest(".frame"), arguments[0]].map((each) =>
                each.getBoundingClientRect());
            return outer.top <= inner.top && inner.bottom <= outer.bottom"""
        self.page.find("#graph .mark:last-child").click()
        row = self.page.find("#layers [aria-current=true] .name")
        self.assertEqual((row.text, self.browser.execute_script(script, row)), ("n1500", True))
        row.click()
        self.page.keys(Keys.HOME)
        self.assertEqual(self.page.texts("#detail h3"), ["n1"])
        self.assertTrue(self.browser.execute_script(script, self.page.find("#graph [aria-selected=true]")))

    def test_the_remedy_of_a_skipped_op_is_shown(self):
        self.page.rewrite(graphs.WITH_FLOAT_OP)
        (skip,) = self.daemon.request("POST", "/v1/inspect", graphs.WITH_FLOAT_OP).json()["skipped"]
        for place in ("#skips", "#detail"):
            self.page.wait_for(f"{place} .remedy", skip["remedy"]["text"])

    def test_the_whole_table_fits_a_laptop(self):
        self.resize(1280, 800)
        layer = "StatefulPartitionedCall/functional_1/expanded_conv_depthwise_1/depthwise"
        self.page.rewrite(
            graphs.graph(graphs.dense(layer, "x", 0.3), graphs.node("y", "DepthwiseConv2dNativeBackpropInput", layer)),
            "observe",
        )
        self.assertIn("SNR", self.page.texts("#layers th"))
        frame = self.page.find(".frame:has(#layers)")
        self.assertLessEqual(frame.get_property("scrollWidth"), frame.get_property("clientWidth"))

    def test_a_box_has_the_name_of_its_keras_layer(self):
        names = ["x", "functional_1/dense_2_1/Tensordot/MatMul", "functional_1/multi_head_attention_1/MatMul_1"]
        self.page.rewrite(graphs.graph(*map(graphs.dense, names[1:], names)))
        self.assertEqual(self.page.texts("#graph text:not(.op)"), ["dense_2_1", "multi_head…ion_1"])

    def test_names_are_text(self):
        name = "<img src=x onerror=alert(1)>&amp;</svg>"
        model = graphs.graph(graphs.dense("layer", "x"), graphs.node(name, "<b>Op", "layer"))
        self.page.rewrite(self.page.file(model, "<i>.pbtxt"))
        self.assertEqual(self.page.texts(f"{NAMES}, #detail h3"), ["layer", name, name])
        self.assertEqual(self.page.all("#report :is(img, b, i)"), [])

    def test_resnet_152_is_drawn_whole_with_its_shortcuts_and_no_overlap(self):
        model = ROOT / "tests/conformance/corpus/slim_resnet_v2_152.training.meta.gz"
        self.page.rewrite(model)
        report = self.daemon.request("POST", "/v1/inspect", gzip.decompress(model.read_bytes())).json()
        boxes, frame = self.boxes(), self.page.find("#graph").rect
        self.assertGreater(len(report["matches"]), 150)
        self.assertLessEqual({match["layer"] for match in report["matches"]}, set(boxes))
        self.assertEqual(len(self.page.texts("#graph .join")), 50)
        self.assertEqual(len({(box["x"], box["y"]) for box in boxes.values()}), len(boxes))
        self.assertLessEqual(max(box["right"] for box in boxes.values()), frame["x"] + frame["width"])
        self.assertLess(frame["height"], 700)

    def test_a_very_long_graph_is_cut_in_the_picture_and_whole_in_the_search(self):
        self.page.rewrite(chain(4000))
        self.assertEqual((len(self.page.texts("#graph .mark")), len(self.page.texts(NAMES))), (3000, 250))
        self.page.press("Show more")
        self.assertEqual(len(self.page.texts(NAMES)), 500)
        self.page.find("#search").send_keys("n4000")
        self.assertEqual(self.page.texts(NAMES), ["n4000"])

    def test_it_fits_a_narrow_screen(self):
        self.resize(390, 800)
        self.page.drop(SAMPLES)
        self.page.rewrite(TRAINED, "tflite")
        wait_until(lambda: self.page.find("#graph").rect["width"] < 390, "the graph")
        self.assertLessEqual(self.browser.execute_script("return document.documentElement.scrollWidth"), 390)

    def test_on_a_narrow_screen_the_sample_comes_first_and_the_selection_keeps_the_focus(self):
        self.resize(390, 700)
        self.assertTrue(self.page.is_in_sight(self.page.find("#try")))
        self.page.press("Try the sample")
        link = self.page.find("#worst .name")
        link.click()
        self.assertEqual(self.page.focused().accessible_name, "Selection")
        self.page.keys(Keys.ESCAPE)
        self.assertEqual((self.page.focused(), self.page.all("#detail h3")), (link, []))
        self.page.all("#layers td button")[1].click()
        self.page.find("#detail dd button").click()
        self.assertEqual(self.page.focused().accessible_name, "Selection")
        self.assertTrue(self.page.is_in_sight(self.page.find("#detail h3")))
