"""quantd rewrite and quantd inspect."""

import json
import os
import re
import resource
import tempfile
from pathlib import Path

from tests.http import contract, models
from tests.http.models import SAMPLE, SAMPLE_PATH, SMALL, rewritten
from tests.http.served import Case
from tests.support.daemon import run_quantd


class CommandLine(Case):
    def setUp(self):
        self.folder = Path(self.enter(tempfile.TemporaryDirectory()))

    def quantd(self, *words, status=0, **keywords):
        done = run_quantd(*words, cwd=self.folder, **keywords)
        self.assertEqual(done.returncode, status, done.stderr)
        return done

    def test_rewrite_writes_the_model_the_report_and_a_summary(self):
        done = self.quantd("rewrite", SAMPLE_PATH, "-o", "out.meta", "--report", "report.json")
        self.assertEqual((self.folder / "out.meta").read_bytes(), rewritten(SAMPLE))
        report = json.loads((self.folder / "report.json").read_text())
        contract.validate(report, {"$ref": "#/components/schemas/Report"})
        layers = report["summary"]["layers"]
        self.assertGreater(layers, 0)
        self.assertIn(f"layers={layers}, quantized={layers}, ".encode(), done.stderr)
        self.assertEqual(done.stdout, b"")

    def test_rewrite_prints_each_warning_with_its_remedy(self):
        flags = "--mode", "eval", "--quant-delay", "5", "--exclude", "dense1/Rel\x1b[2J\u202e"
        done = self.quantd("rewrite", "-", "-o", "out", "--report", "report", *flags, stdin=SMALL)
        warnings, shown = json.loads((self.folder / "report").read_text())["warnings"], done.stderr.decode()
        self.assertGreaterEqual(len(warnings), 2)
        self.assertEqual(re.findall(r"^quantd: warning \((\w+)\): ", shown, re.M), [each["code"] for each in warnings])
        self.assertIn('mode=eval ignores the option "quant_delay"\n', shown)
        self.assertRegex(shown, r"Rel.*\[2J.*\nquantd: +Remedy: .*\nquantd: +Flags: +--exclude ")
        self.assertNotRegex(shown, "[\x1b\u202e]")

    def test_flags_have_several_spellings(self):
        for flags, name, value in [
            (["--weight-bits", "4"], "weight_bits", 4),
            (["--weight_bits=4"], "weight_bits", 4),
            (["--symmetric"], "symmetric", True),
            (["--per-channel", "false"], "per_channel", False),
            (["--per_channel", "OFF"], "per_channel", False),
            (["--symmetric=on"], "symmetric", True),
            (["--no-per-channel"], "per_channel", False),
            (["--no-per_channel"], "per_channel", False),
            (["--exclude", "-x"], "exclude", "-x"),
            (["--exclude=--x"], "exclude", "--x"),
        ]:
            done = self.quantd("inspect", *flags, "-", "--json", stdin=SMALL)
            self.assertEqual(json.loads(done.stdout)["options"][name], value, flags)

    def test_flags_may_follow_the_model_and_two_dashes_end_them(self):
        (self.folder / "--help").write_bytes(SMALL)
        for words in (["-o", "-", "--", "--help"], ["./--help", "--output=-"]):
            done = self.quantd("rewrite", *words, env={"POSIXLY_CORRECT": "1"})
            self.assertEqual(done.stdout, rewritten(SMALL), words)
        for words in (["--unknown", "--help"], ["a", "b", "-h"]):
            self.assertIn(b"Usage: quantd rewrite", self.quantd("rewrite", *words).stdout)

    def test_inspect_prints_what_was_quantized_and_what_was_not(self):
        table = self.quantd("inspect", "-", stdin=models.PARTLY_FLOAT).stdout.decode()
        self.assertRegex(table, r"dense1/MatMul .*matmul\+relu")
        self.assertRegex(table, r"erf +Erf")
        self.assertIn("1 of 1 quantized", table)
        self.assertIn("not fully quantized", table)

    def test_a_name_cannot_steer_the_terminal(self):
        name = "é\\033[2J\u202e\u2066\u2028erf"
        shown = self.quantd("inspect", "-", stdin=SMALL + models.node(name, "Erf", "dense1/Relu").encode()).stdout
        refused = self.quantd("inspect", "-", stdin=SMALL + models.node(name, "ApplyAdam", "x").encode(), status=1)
        for text in (shown.decode(), refused.stderr.decode()):
            self.assertRegex(text, r"é.*\[2J.*erf")
            self.assertNotRegex(text, "[\x1b\u202e\u2066\u2028]")

    def test_a_folder_or_a_prefix_reads_like_its_archive(self):
        for path, folder in [
            ("saved_model", "saved_model"),
            ("checkpoint", "checkpoint"),
            ("checkpoint/model", "checkpoint"),
        ]:
            done = self.quantd("rewrite", models.FOLDER / path, "-o", "-", "--mode", "eval")
            self.assertEqual(done.stdout, rewritten(models.tar(models.FOLDER / folder), "--mode", "eval"), path)

    def test_a_lone_graph_finds_the_values_beside_it(self):
        for whole, lone in [
            ("checkpoint/model", "checkpoint/model.meta"),
            ("saved_model", "saved_model/saved_model.pb"),
        ]:
            expected, done = (
                self.quantd("rewrite", models.FOLDER / path, "-o", "-", "--mode", "weights") for path in (whole, lone)
            )
            self.assertEqual(done.stdout, expected.stdout)
            self.assertIn(f"reading {models.FOLDER / whole}\n".encode(), done.stderr)

    def test_inspect_names_the_noisiest_layer(self):
        table = self.quantd("inspect", "-", "--mode", "weights", stdin=models.FROZEN).stdout.decode()
        self.assertRegex(table, r"Lowest SNR +\d+\.\d dB, in the weights of MatMul")
        self.assertIn("still computes in float", table)

    def test_exit_statuses(self):
        for words, stdin, status, mention in [
            (["rewrite", "-", "-o", "out"], models.TRAINS, 1, "step (ApplyGradientDescent)"),
            (["inspect", "-"], SAMPLE[:5000], 1, "invalid_model"),
            (["inspect", "-", "--max-nodes", "2"], SMALL, 1, "limit_exceeded"),
            ([], b"", 2, "Usage"),
            (["rewite"], b"", 2, 'did you mean "rewrite"'),
            (["rewrite", "-"], SMALL, 2, "-o FILE"),
            (["rewrite", "-o", "out"], SMALL, 2, "name a model"),
            (["rewrite", "-", "-o", "out", "--report", "out"], SMALL, 2, "both"),
            (["inspect", "-", "--weigth-bits", "4"], SMALL, 2, "did you mean --weight-bits"),
            (["inspect", "-", "--weight-bits", "1"], SMALL, 2, "2 to 16"),
            (["inspect", "-", "--mode"], SMALL, 2, "needs a value"),
            (["rewrite", "-", "-o"], SMALL, 2, "-o needs a value"),
            (["rewrite", "-", "-o", "--strict"], SMALL, 2, "-o needs a value"),
            (["inspect", "-", "-o", "out"], SMALL, 2, "inspect has no flag -o"),
            (["inspect", "-", "-x"], SMALL, 2, "inspect has no flag -x"),
            (["inspect", "-", "--output", "out"], SMALL, 2, "did you mean --outputs"),
            (["inspect", "-", "--no-strict=true"], SMALL, 2, "did you mean --strict"),
            (["inspect", "-", "--no-mode"], SMALL, 2, "has no flag --no-mode"),
            (["inspect", "-", "--json="], SMALL, 2, "true or false"),
            (["inspect", "-", "--strict", "maybe"], SMALL, 2, 'unexpected "maybe"'),
            (["inspect", "-", "--strict", "--no-strict"], SMALL, 2, "twice"),
            (["inspect", "-", "--js"], SMALL, 2, "has no flag --js"),
            (["inspect", "-", "--ranges", "-"], SMALL, 2, "standard input"),
            (["inspect", "absent.pb"], b"", 3, "absent.pb"),
            (["rewrite", "-", "-o", "absent/out"], SMALL, 3, "absent/out"),
        ]:
            with self.subTest(words):
                self.assertIn(mention, self.quantd(*words, stdin=stdin, status=status).stderr.decode())
        self.assertEqual(os.listdir(self.folder), [])

    def test_no_file_is_lost_to_another_spelling_of_its_path(self):
        inputs = {"model": SMALL, "ranges": b"{}", "samples": b"samples"}
        for name, content in inputs.items():
            (self.folder / name).write_bytes(content)
        (self.folder / "link").symlink_to("samples")
        for words, mention in [
            (["-o", "out", "--report", "./model"], "would replace the model"),
            (["-o", "link", "--samples", "samples"], "would replace the samples"),
            (["-o", "samples", "--validation", "link"], "would replace the validation"),
            (["-o", "out", "--report", "ranges", "--ranges", "ranges"], "would replace the ranges"),
            (["-o", str(self.folder / "ranges"), "--ranges", "ranges"], "would replace the ranges"),
            (["-o", "out", "--report", "./out"], "both"),
            (["-o", "-", "--report", "/dev/stdout"], "both"),
        ]:
            with self.subTest(words):
                self.assertIn(mention, self.quantd("rewrite", "model", *words, status=2).stderr.decode())
        self.assertEqual({name: (self.folder / name).read_bytes() for name in inputs}, inputs)
        self.assertFalse((self.folder / "out").exists())

    def test_a_strict_refusal_writes_the_report_alone(self):
        self.quantd("rewrite", "-", "-o", "out", "--report", "report", "--strict", stdin=models.PARTLY_FLOAT, status=1)
        self.assertEqual(os.listdir(self.folder), ["report"])
        self.assertEqual(json.loads((self.folder / "report").read_text())["summary"]["float_ops"], 1)

    def test_a_model_is_replaced_whole_or_not_at_all(self):
        model = self.folder / "model.meta"
        model.write_bytes(SAMPLE)
        model.chmod(0o640)
        (self.folder / "link").symlink_to("model.meta")

        def fill_disk():
            resource.setrlimit(resource.RLIMIT_FSIZE, (len(SAMPLE), len(SAMPLE)))

        self.quantd("rewrite", "link", "-o", "link", status=3, preexec_fn=fill_disk)
        self.assertEqual(model.read_bytes(), SAMPLE)
        self.quantd("rewrite", "link", "-o", "link")
        self.assertEqual(model.read_bytes(), rewritten(SAMPLE))
        self.assertEqual(model.stat().st_mode & 0o777, 0o640)
        self.assertEqual(sorted(os.listdir(self.folder)), ["link", "model.meta"])

    def test_a_closed_standard_output_is_an_error(self):
        done = self.quantd("rewrite", "-", "-o", "-", stdin=SMALL, status=3, preexec_fn=lambda: os.close(1))
        self.assertIn(b"cannot write standard output", done.stderr)

    def test_help_lists_every_option(self):
        text = self.quantd("rewrite", "--help").stdout.decode()
        for parameter in contract.DESCRIPTION["paths"]["/v1/rewrite"]["post"]["parameters"]:
            self.assertIn(f"--{contract.resolve(parameter)['name'].replace('_', '-')} ", text)
        self.assertRegex(self.quantd("--version").stdout, rb"^quantd \d+\.\d+\.\d+\n$")
