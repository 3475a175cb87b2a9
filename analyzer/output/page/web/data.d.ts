// What the analyzer gives the page. Sizes are bytes, and times are seconds since the start.

export type Frame = [name: string, place: string, users: boolean];
export type Point = [time: number, bytes: number];

export interface Limit {
  name: string;
  bytes: number;
}

export interface Mark {
  kind: "step" | "tolerated" | "failure" | "peak" | "crash";
  time: number;
  text: string;
}

export interface Strip {
  name: string;
  lines: { name: string; points: Point[] }[];
  limit: Limit | null;
}

export interface Timeline {
  end: number;
  instant: number | null;
  reserves: boolean;
  bands: string[];
  /** Each is a time, in use, reserved, every band, and the other holders. */
  levels: number[][];
  gaps: [from: number, to: number][];
  limits: Limit[];
  marks: Mark[];
  strips: Strip[];
}

export interface Cell {
  kind: "live" | "free" | "crumbs" | "unlisted";
  address: string;
  size: number;
  region?: true;
  chunks?: number;
  in_use?: number;
  holder?: number;
  site?: number;
  requested?: number;
  age?: string;
}

export interface AddressMap {
  regions: number;
  cells: Cell[];
  holders: string[];
  sites: { op: string | null; tensor: string | null; stack: number[] }[];
  frames: Frame[];
}

export interface Flame {
  name: string;
  place: string | null;
  users: boolean;
  bytes: number;
  count: number;
  children: Flame[];
}

export interface Bin {
  size: number;
  chunks: number;
  chunks_in_use: number;
  bytes: number;
  bytes_in_use: number;
  bytes_requested: number | null;
}

export interface Holder {
  name: string;
  bytes: number;
  count: number | null;
  tensor: string | null;
  line: string | null;
  age: string | null;
}

export interface Rank {
  number: number;
  role: string;
  story: string | null;
  host: string | null;
  peak: number | null;
  limit: number | null;
  failed_at: number | null;
  end: number | null;
  points: Point[];
}

export interface Request {
  bytes: number | null;
  op: string | null;
  tensor: string | null;
  stack: Frame[];
  in_use: number | null;
  limit: number | null;
  free: number | null;
  free_name: string;
  largest_free: number | null;
}

export interface Report {
  kind: "report";
  title: string;
  bad: boolean;
  warning: boolean;
  facts: string[];
  summary: string;
  details: string[];
  advice: [change: string, evidence: string][];
  useless: string | null;
  notes: string[];
  request: Request | null;
  crash: { what: string; reason: string | null; stack: Frame[] } | null;
  recorded: boolean;
  pool: string | null;
  when: string | null;
  steps: string | null;
  timeline: Timeline | null;
  ranks: { count: number; shown: Rank[] } | null;
  map: AddressMap | null;
  bins: Bin[] | null;
  flame: Flame | null;
  holders_of: string | null;
  holders: Holder[];
  text: string;
}

export interface Side {
  text: string;
  bytes: number;
  refused: number;
  limit: number | null;
  stretches: [from: number, to: number, peak: number][] | null;
  after: number | null;
}

export interface Difference {
  name: string;
  a: number;
  b: number;
}

export interface Comparison {
  kind: "comparison";
  title: string;
  summary: string;
  notes: string[];
  a: Side;
  b: Side;
  requests_per_position: number | null;
  parting: number | null;
  parting_text: string | null;
  differences: Difference[];
  pinned_differences: Difference[];
  text: string;
}

declare global {
  // The distribution's d3 comes without types.
  // deno-lint-ignore no-explicit-any
  type D3 = any;
  const d3: D3;
}
