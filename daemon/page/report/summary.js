// The head of a report: the verdict, the main figures, what the file is, and what comes next.

import { facts } from "./detail.js";
import { button, count, counted, decibels, download, html, size } from "../dom.js";
import { deviceStep, modeOf } from "../modes.js";
import { remedyElement } from "../remedy.js";
import { scoresOf } from "./task.js";

/** @type {Record<string, string | undefined>} */
const REFUSALS = { accuracy_not_met: "Not close enough to float", does_not_fit: "It does not fit" };

/**
 * The daemon decides what is too far from float, and warns of it or refuses it.
 * @param {QuantReport} report
 * @param {Problem} [problem]
 */
function verdict({ mode, summary, accuracy, warnings }, problem) {
  const refusal = REFUSALS[problem?.code ?? ""];
  if (refusal) return { tone: "failed", text: refusal };
  if (mode === "observe") return { tone: "", text: "Still in float, ready to measure its ranges" };
  if (summary.layers && !summary.layers_quantized) return { tone: "float", text: "No layer is quantized" };
  const ratios = accuracy?.outputs.flatMap(({ snr_db }) => snr_db ?? []) ?? [];
  if (ratios.length) {
    const ratio = decibels(Math.min(...ratios));
    if (warnings.some(({ code }) => code === "low_accuracy"))
      return { tone: "failed", text: `Far from float: ${ratio}` };
    return summary.float_ops
      ? { tone: "float", text: `${ratio}, with ${counted(summary.float_ops, "op")} left in float` }
      : { tone: "good", text: `Close to float: ${ratio}` };
  }
  if (summary.fully_quantized) return { tone: "good", text: "Fully quantized" };
  if (summary.float_ops) return { tone: "float", text: `${counted(summary.float_ops, "op")} left in float` };
  return {
    tone: "",
    text: `${count(summary.layers_quantized)} of ${counted(summary.layers, "layer")} quantized`,
  };
}

/**
 * Rounded down, so that only an exact output shows 1.
 * @param {number | null | undefined} r2
 */
const rSquared = (r2) => typeof r2 === "number" && `an R² of ${Math.floor(1e4 * r2 + 1e-6) / 1e4}`;

/**
 * Says what an output's figures mean.
 * @param {OutputAccuracy} output
 */
function findings({ snr_db, r2, agreement, simulation_snr_db, simulation_r2 }) {
  const errors = [
    typeof snr_db === "number" &&
      `an error of ${Number((100 * 10 ** (-snr_db / 20)).toPrecision(2))}% of its signal (${decibels(snr_db)})`,
    rSquared(r2),
  ].filter(Boolean);
  const same =
    typeof agreement === "number" &&
    `gives the float model's top class, index or truth value ${Math.floor(1000 * agreement + 1e-6) / 10}% of the time`;
  const simulated = [
    typeof simulation_snr_db === "number" && decibels(simulation_snr_db),
    rSquared(simulation_r2),
  ].filter(Boolean);
  const found = [errors.length > 0 && `has ${errors.join(" and ")}`, same].filter(Boolean);
  return [
    ` ${found.join(", and ") || "has no measurable error"}.`,
    simulated.length > 0 &&
      ` Against the model with its trained quantizers on, it has ${simulated.join(" and ")}.`,
  ];
}

/**
 * A line for the task, and one for each output.
 * @param {Accuracy} accuracy
 */
function closeness({ outputs, samples, held_out, task }) {
  const basis = held_out
    ? counted(held_out, "held-out sample")
    : `${counted(samples, "sample")} that calibration saw, with none held out`;
  const scores = task && scoresOf(task);
  return [
    scores &&
      html(
        "p",
        { id: "task" },
        html("strong", {}, `${scores.title} on your task: ${scores.file}`),
        `, against the float model's ${scores.float}, on ${basis}.`,
      ),
    ...outputs
      .slice(0, 8)
      .map((output) =>
        html("p", { class: "closeness" }, `On ${basis}, `, html("code", {}, output.name), findings(output)),
      ),
  ];
}

/** @param {QuantReport} report */
function figures({ mode, options, summary, tflite }) {
  const cpu = options.device?.startsWith("ethos") ? tflite?.cpu_operators : undefined;
  const pairs = [
    [
      mode === "observe" ? "Layers to quantize" : "Layers quantized",
      `${count(summary.layers_quantized)} of ${count(summary.layers)}`,
    ],
    ["Batch norms folded", count(summary.batch_norms_folded)],
    [mode === "observe" ? "Ranges" : "Quantizers", tflite ? "" : count(summary.quantizers)],
    ["Float ops", count(summary.float_ops)],
    ["Size", summary.bytes_after ? `${size(summary.bytes_before)} → ${size(summary.bytes_after)}` : ""],
    ["Multiply-adds", tflite && count(tflite.multiply_adds)],
    ["Peak activations", tflite && size(tflite.peak_activation_bytes)],
    ["Arena", tflite?.arena_bytes ? size(tflite.arena_bytes) : ""],
    ["Operators on the CPU", cpu && count(cpu.length)],
  ];
  return html(
    "dl",
    { class: "figures" },
    pairs.map(([term, value]) => facts(term ?? "", [value])),
  );
}

/**
 * @param {QuantReport} report
 * @param {Retry} retry
 */
function nextStep({ mode, options, tflite, accuracy }, retry) {
  const { file, next, offer } = { ...modeOf(mode), ...(tflite && deviceStep(options)) };
  const caveats = [
    tflite && !accuracy && "Its accuracy was not measured, because there were no samples.",
    tflite?.not_in_micro.length && `TensorFlow Lite Micro cannot run its ${tflite.not_in_micro.join(", ")}.`,
  ];
  return html(
    "div",
    { id: "next", class: "callout unchanged" },
    html("p", {}, html("strong", {}, file), " ", [next, ...caveats].filter(Boolean).join(" ")),
    remedyElement(offer, retry),
  );
}

/**
 * @param {QuantReport} report
 * @param {Result} result
 * @param {Retry} retry
 */
export function summaryElement(report, { title, save, problem }, retry) {
  const { tone, text } = verdict(report, problem);
  const file = report.options.container === "header" ? ".h" : report.tflite ? ".tflite" : "model";
  const saveReport = () => download(new Blob([JSON.stringify(report, null, 2)]), `${title}.report.json`);
  return html(
    "section",
    { class: "card" },
    html(
      "div",
      { class: "row spread" },
      html(
        "div",
        {},
        html("h2", { id: "verdict", class: problem ? "" : tone }, text),
        html(
          "p",
          { class: "quiet" },
          [title, report.mode, report.tflite && report.options.device].filter(Boolean).join(" · "),
        ),
      ),
      html(
        "div",
        { class: "row" },
        button("Download report", saveReport),
        save && button(`Download ${file}`, save, { class: "primary" }),
      ),
    ),
    report.accuracy && closeness(report.accuracy),
    figures(report),
    save && nextStep(report, retry),
  );
}
