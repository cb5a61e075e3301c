// What `page/mod.rs` puts into the page. Times are in seconds, and events are named by position.

type EventKind = "routine" | "plain" | "step" | "fault";
type RunEvent = [at: number, lane: number, kind: EventKind, text: string, threads: number[]];

interface Band {
  lane: number;
  kind: "leader" | "down" | "paused" | "partition" | "trouble";
  from: number;
  to: number;
  label: string;
}

interface Problem {
  name: string;
  promise: string;
  seen: string;
  at: number | null;
  evidence: number[];
  story: Told[];
}

interface Told {
  index: number;
  /** Whether the failure needs this step. */
  needed: boolean;
  /** The file and line of a window or a write. */
  source: string | null;
}

type ChatMessage = { type: "message"; event: number; id: number; bot: boolean; text: string; buttons: string[] };
type ChatNotice = { type: "notice"; event: number; text: string };
type ChatDeletion = { type: "deletion"; event: number; id: number };

interface Room {
  name: string;
  changes: (ChatMessage | ChatNotice | ChatDeletion)[];
}

interface Run {
  scenario: string;
  seed: string;
  replay: string;
  verdict: "pass" | "inconclusive" | "violated";
  end: number;
  lanes: string[];
  events: RunEvent[];
  bands: Band[];
  threads: { label: string }[];
  chat: Room[];
  problems: Problem[];
}
