"""The report's `after` lists and joins, from which a model is drawn."""

import collections
import json

from tests.http.models import node
from tests.http.served import SharedDaemonCase
from tests.support.daemon import ROOT, form
from tests.support.text_graphs import dense, graph


class Links(SharedDaemonCase):
    def links(self, model, query=""):
        report = self.daemon.post(f"/v1/inspect?{query}", model).json()
        entries = report["matches"] + report["skipped"] + report["joins"]
        return {entry.get("layer") or entry["node"]: entry["after"] for entry in entries}

    def test_a_shortcut_ends_in_a_join(self):
        model = graph(dense("a", "x"), dense("b", "a"), node("sum", "AddV2", "a", "b"), dense("c", "sum"))
        self.assertEqual(self.links(model), {"a": [], "b": ["a"], "sum": ["a", "b"], "c": ["sum"]})

    def test_paths_from_one_layer_make_no_join(self):
        swish = node("gate", "Sigmoid", "a") + node("swish", "Mul", "a", "gate")
        self.assertEqual(self.links(graph(dense("a", "x"), swish, dense("b", "swish"))), {"a": [], "b": ["a"]})

    def test_only_a_join_that_leads_somewhere_is_listed(self):
        sums = node("used", "AddV2", "a", "b") + node("unused", "AddV2", "a", "b")
        links = self.links(graph(dense("a", "x"), dense("b", "x"), sums), "outputs=used")
        self.assertEqual(links, {"a": [], "b": [], "used": ["a", "b"]})

    def test_a_wide_join_has_each_source_once(self):
        names = [f"n{i}" for i in range(100)]
        model = graph(*(dense(name, "x") for name in names), node("all", "Pack", *names, *names))
        self.assertEqual(self.links(model)["all"], names)

    def test_resnet_50_has_its_16_shortcuts_under_both_rules(self):
        model = (ROOT / "tests/conformance/corpus/slim_resnet_v1_50.training.meta.gz").read_bytes()
        for rules in ("full", "contrib"):
            sources = collections.Counter(map(len, self.links(model, f"rules={rules}").values()))
            self.assertEqual((sources[0], sources[2], max(sources)), (1, 16, 2), rules)

    def test_layers_that_mode_weights_skips_stay_linked(self):
        model = graph(dense("a", "x"), node("curve", "Erf", "a"), dense("b", "curve"), node("sum", "AddV2", "a", "b"))
        self.assertEqual(self.links(model, "mode=weights"), {"a": [], "b": ["a"], "sum": ["a", "b"]})

    def test_a_layer_with_no_range_stays_linked(self):
        model = graph(dense("a", "x"), dense("b", "a"), dense("c", "b"))
        upload = form(model=model, ranges=json.dumps(dict.fromkeys("xabc", [0, 1])).encode())
        partly = self.daemon.post("/v1/rewrite?mode=convert&exclude=c", *upload).body
        self.assertEqual(self.links(partly, "mode=convert"), {"a": [], "b": ["a"], "c": ["b"]})
