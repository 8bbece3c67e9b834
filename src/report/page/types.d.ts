// The data that html.c puts in the page. docs/reports.md describes Report and its parts.

interface Amounts {
  live_bytes: number;
  error_bytes: number;
  peak_bytes: number | null;
  peak_error_bytes: number | null;
  allocated_bytes: number;
  allocated_error_bytes: number;
}

type Verdict = "growing" | "plateau" | "startup" | "transient" | "unknown";

interface Site extends Amounts {
  name: string;
  function: string;
  place: string;
  verdict: Verdict;
  advice: string | null;
  bytes_per_second: number;
  error_bytes_per_second: number;
  freed_at_exit: boolean;
  live_objects: number;
  live_bytes_by_age?: number[];
  freed_bytes_by_lifetime?: number[];
  timeline?: number[];
  folded_frames: number;
  stack: { name: string; place: string }[];
}

type RssKey =
  "heap_bytes" | "other_anonymous_bytes" | "stack_bytes" | "file_bytes" | "shared_bytes";

interface Memory extends Record<RssKey, number> {
  pid: number;
  name: string;
  seconds: number;
  rss_bytes: number;
  highest_rss_bytes: number;
  live_bytes: number;
  error_bytes: number;
  not_resident_bytes: number;
}

interface Timeline {
  start_seconds: number;
  seconds: number[];
  live_bytes: number[];
  rss_bytes: number[];
}

interface Report extends Amounts {
  command: string | null;
  headline: string;
  warnings: string[];
  moment: "end" | "peak";
  interval: number;
  unix_seconds: number;
  duration_seconds: number;
  peak_seconds: number | null;
  site_count: number;
  processes: { pid: number; command: string; ending: string | null }[];
  memory: Memory[];
  timeline: Timeline | null;
  sites: Site[];
}

interface Tree {
  names: string[];
  /** The whole name, where `names` has it shortened; else empty. */
  functions: string[];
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

interface PageData {
  report: Report;
  rssParts: RssPart[];
  tree: Tree;
}
