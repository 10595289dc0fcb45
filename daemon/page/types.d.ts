// The parts of the API's JSON that the page reads, and the shapes that its modules share.

interface Summary {
  layers: number;
  layers_quantized: number;
  batch_norms_folded: number;
  quantizers: number;
  float_ops: number;
  fully_quantized: boolean;
  nodes_before: number;
  nodes_after: number;
  bytes_before: number;
  bytes_after: number;
}

interface Match {
  layer: string;
  op: string;
  pattern: string;
  folded: boolean;
  weights?: { source: string; kind: string } | null;
  snr_db?: number | null;
  nodes: string[];
  quantizers: string[];
  after: string[];
}

interface Quantizer {
  name: string;
  tensor: string;
  role: string;
  bits: number;
  per_channel: boolean;
  range?: [number, number];
}

interface QuantReport {
  mode: string;
  inputs: string[];
  outputs: string[];
  summary: Summary;
  matches: Match[];
  skipped: { node: string; op: string; reason: string; detail: string; float: boolean; after: string[] }[];
  joins: { node: string; op: string; after: string[] }[];
  quantizers: Quantizer[];
  warnings: { code: string; detail: string }[];
  converter?: object | null;
}

interface Problem {
  code: string;
  detail: string;
  nodes?: { name: string; op?: string }[];
  report?: QuantReport;
}

interface Job {
  id: string;
  state: string;
  options: Record<string, unknown>;
  created_at: string;
  summary?: Summary | null;
  error?: Problem | null;
}

interface Parameter {
  name: string;
  in: string;
  description?: string;
  schema: { type?: string; enum?: string[]; default?: unknown; minimum?: number; maximum?: number };
}

/** A model to upload. `members` are the top names in it, when the page packed it. */
interface Model {
  name: string;
  body: Blob;
  members?: string[];
}

/** What the form asks for. */
interface Call {
  model?: Model;
  ranges?: File;
  query: URLSearchParams;
}

type State = "quantized" | "folded" | "float" | "unchanged" | "join";

/** A layer, a skipped op, or a place where paths meet. */
interface Entry {
  name: string;
  op: string;
  state: State;
  /** Its pattern, or the reason why it was skipped. */
  note: string;
  detail?: string;
  snr?: number;
  match?: Match;
  after: Entry[];
  /** Its place in an order in which each entry follows those that feed it. */
  index: number;
}

/** One way to show the entries. All of a report's views share a selection and a filter. */
interface View {
  element: HTMLElement;
  select(entry: Entry): void;
  filter?(keeps: (entry: Entry) => boolean): void;
}
