// The data that html.c puts in the page. docs/reference/json.md describes Report and its parts.

interface Amounts {
  live_bytes: number;
  error_bytes: number | null;
  peak_bytes: number | null;
  peak_error_bytes: number | null;
  allocated_bytes: number | null;
  allocated_error_bytes: number | null;
}

type Verdict = "growing" | "plateau" | "startup" | "transient" | "unknown";

interface Rate {
  bytes_per_second: number;
  error_bytes_per_second: number;
}

interface Call {
  name: string;
  label?: string;
  place: string;
}

interface Finding extends Rate {
  kind: "heap" | "mapping" | "thread_stacks" | "allocator";
  title: string;
  stranded: boolean;
  function: string | null;
  label: string | null;
  full_name: string | null;
  stack: Call[];
  place: string | null;
  allocated_in: string | null;
  /** null stands for callers that are left out. */
  callers: (Call | null)[];
  grown_bytes: number;
  error_bytes: number;
  from_seconds: number;
  until_seconds: number;
  process: string;
  pid: number | null;
  pids: number[];
  advice: string[];
  timeline: number[];
}

interface Site extends Amounts, Rate {
  name: string;
  function: string;
  file: string;
  module: string;
  place: string;
  verdict: Verdict;
  advice: string | null;
  freed_at_exit: boolean;
  live_objects: number;
  live_bytes_by_age?: number[];
  freed_bytes_by_lifetime?: number[];
  timeline?: number[];
  folded_frames: number;
  stack: Call[];
}

type RssKey =
  "heap_bytes" | "overhead_bytes" | "mapping_bytes" | "stack_bytes" | "static_data_bytes" |
  "allocator_bytes" | "file_bytes" | "shared_bytes";

interface Memory extends Record<RssKey, number> {
  pid: number;
  name: string;
  seconds: number;
  rss_bytes: number;
  highest_rss_bytes: number;
  live_bytes: number;
  error_bytes: number;
  notes: string[];
}

interface Process {
  pid: number;
  name: string;
  command: string;
  ending: string | null;
  replaced: boolean;
  failed: boolean;
  duration_seconds: number;
  peak_bytes: number;
  highest_rss_bytes: number;
}

interface Timeline {
  start_seconds: number;
  seconds: number[];
  live_bytes: number[];
  rss_bytes: number[];
  rss_parts: Record<RssKey, number[]>;
}

interface Report extends Amounts {
  command: string | null;
  pid: number | null;
  answer: "growing" | "bounded" | "unknown";
  headline: string;
  advice: string | null;
  findings: Finding[];
  live_together_bytes: number;
  live_together_error_bytes: number | null;
  left_behind_bytes: number;
  left_behind_error_bytes: number | null;
  warnings: string[];
  moment: "end" | "peak" | "difference";
  of_mappings: boolean;
  interval: number | null;
  unix_seconds: number;
  duration_seconds: number;
  peak_seconds: number | null;
  site_count: number;
  survivors: string | null;
  processes: Process[];
  memory: Memory[];
  timeline: Timeline | null;
  sites: Site[];
}

interface Tree {
  names: string[];
  /** The whole name, where `names` has it shortened; else empty. */
  functions: string[];
  /** For each name, its file and its module. */
  places: string[];
  /** The indexes of the names of frames that are left out. */
  folded: number[];
  /** For each of the report's sites, the indexes of the names on any of its stacks. */
  sites: number[][];
  /** Pairs: how many nodes back the parent is, and the index of the name. */
  nodes: number[];
  /** For live, peak and allocated, triples: a node, its own bytes, and their standard error. */
  own: number[][];
}

interface RssPart {
  key: RssKey;
  label: string;
  meaning: string;
  estimated: boolean;
}

interface Setup {
  rssParts: RssPart[];
  isLive: boolean;
}

/** Of all processes, or of one. */
interface View {
  report: Report;
  tree: Tree;
}
