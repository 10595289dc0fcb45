// The parts of the API's JSON that the page reads, and the shapes that its modules share.

interface TaskScore {
  metric: string;
  output: string;
  float: number;
  file: number | null;
}

interface Summary {
  snr_db?: number | null;
  task?: TaskScore;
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
  result_snr_db?: number | null;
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

interface Remedy {
  text: string;
  options?: Record<string, string>;
}

interface Harm {
  node: string;
  tensor: string;
  snr_db: number | null;
  remedy?: Remedy;
}

interface OutputAccuracy {
  name: string;
  snr_db?: number | null;
  r2?: number | null;
  agreement?: number | null;
  simulation_snr_db?: number | null;
  simulation_r2?: number | null;
}

interface Accuracy {
  samples: number;
  held_out?: number;
  outputs: OutputAccuracy[];
  task?: TaskScore;
  worst: Harm[];
}

interface LiteTensor {
  name: string;
  shape: number[];
  dtype: string;
  scale: number | null;
  zero_point: number | null;
  index?: number;
  /** Of a state: the output that is fed back to it, unless it is a variable. */
  output?: string | null;
}

interface LiteFile {
  inputs: LiteTensor[];
  outputs: LiteTensor[];
  states?: LiteTensor[];
  arena_bytes?: number;
  cpu_operators?: string[];
  operators: Record<string, number>;
  multiply_adds: number;
  peak_activation_bytes: number;
  min_runtime_version?: string;
  not_in_micro: string[];
}

interface QuantReport {
  mode: string;
  options: { exclude?: string | string[] | null; device?: string; container?: string };
  inputs: string[];
  outputs: string[];
  summary: Summary;
  matches: Match[];
  skipped: {
    node: string;
    op: string;
    reason: string;
    detail: string;
    remedy?: Remedy;
    float: boolean;
    after: string[];
  }[];
  joins: { node: string; op: string; after: string[] }[];
  quantizers: Quantizer[];
  warnings: { code: string; detail: string; remedy?: Remedy }[];
  converter?: object | null;
  accuracy?: Accuracy;
  tflite?: LiteFile;
  precision?: string;
}

interface Problem {
  code: string;
  detail: string;
  nodes?: { name: string; op?: string }[];
  remedy?: Remedy;
  report?: QuantReport;
}

interface Job {
  id: string;
  name: string | null;
  state: string;
  options: Record<string, string>;
  progress: { stage: string; fraction: number } | null;
  last_error: Problem | null;
  created_at: string;
  summary?: Summary | null;
  error?: Problem | null;
}

interface Parameter {
  name: string;
  in: string;
  description?: string;
  schema: {
    type?: string | string[];
    enum?: string[];
    default?: unknown;
    minimum?: number;
    maximum?: number;
  };
}

/** A file, with its path within what was dropped. */
interface Member {
  path: string;
  file: File;
}

/** One part of a request. `tops` are the top names in it, when the page packed it. */
interface Upload {
  name: string;
  body: Blob;
  files: Member[];
  tops?: string[];
}

interface Files {
  model?: Upload;
  samples?: Upload;
  validation?: Upload;
  ranges?: Upload;
}

type Part = Exclude<keyof Files, "model">;

/** The route that a call goes to. */
type Action = "rewrite" | "inspect" | "jobs";

/** A request, with its files. That of a job from elsewhere has none. */
interface Call extends Files {
  action: Action;
  query: URLSearchParams;
  /** The same for as long as the form is unchanged, so that queueing it twice makes one job. */
  key?: string;
  /** The ending of its result's file, once the daemon has said it. */
  suffix?: string;
}

/** What came of a call: a report, or a problem. */
interface Result {
  title: string;
  call: Call;
  job?: string;
  report?: QuantReport;
  problem?: Problem;
  /** Downloads the rewritten model. */
  save?: () => unknown;
  /** The result that was last shown for a model of this name, with its address. */
  before?: Result;
  address?: string;
}

/** Sends a result's model again, with these options in place of those of the same names. */
type Retry = (options: Record<string, string>) => void;

/** Whoever waits for a job: it hears of the progress, and may stop waiting. */
interface Watcher {
  signal: AbortSignal;
  report(text: string, fraction?: number): void;
  found?(job: Job): void;
}

type State = "quantized" | "folded" | "float" | "unchanged" | "join" | "tensor";

/** A layer, a skipped op, a place where paths meet, or a quantized tensor that is none of these. */
interface Entry {
  name: string;
  op: string;
  state: State;
  /** Its pattern, or the reason why it was skipped. */
  note: string;
  detail?: string;
  remedy?: Remedy;
  /** Of its result if that was measured, and otherwise of its weights. */
  snr?: number;
  harm?: Harm;
  /** It is among those that add the most error. */
  noisy?: boolean;
  quantizers: Quantizer[];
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
