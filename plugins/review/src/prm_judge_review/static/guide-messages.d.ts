// What the server sends the first page, the verdict and the count of labels that are left.

export interface Card {
  name: string;
  count: string;
  picture: string | null;
}

/** _start.py makes it. */
export interface Understood {
  question: { text: string; readings: string[] } | null;
  /** What each earlier answer was about, by its name. */
  answered: Record<string, string>;
  may_cut: boolean;
  /** Null while a question must be answered first. */
  run: {
    summary: string;
    description: string;
    warnings: string[];
    groups: { title: string; cards: Card[]; more: number }[];
    has_few_videos: boolean;
    /** Null if it can't be given here. */
    instruction: string | null;
    stages: string;
    folder: string;
  } | null;
}

export interface Job {
  state: "working" | "waiting" | "done" | "failed" | "absent";
  text: string;
  detail: string;
}

/** _progress.py makes it. */
export interface LabelsLeft {
  is_ready: true;
  /** Whether the server was given the sources. */
  is_guided: boolean;
  labelled: number;
  left: number;
  seconds: number | null;
  /** Whether those are all the rollouts without a label, so that it can only take fewer. */
  is_all: boolean;
  is_enough: boolean;
}

export interface Progress extends LabelsLeft {
  jobs: Omit<Job, "detail">[];
}

export interface Verdict {
  benchmark: string;
  sentence: string;
  basis: string;
  /** The headings, then a row for each policy. */
  table: string[][];
  next_step: string;
}

/** _verdict.py makes it. */
export interface Verdicts extends LabelsLeft {
  verdicts: Verdict[];
  warnings: string[];
  failures: string[];
  can_label: boolean;
  doubted: number;
  folder: string;
  jobs: { files: Job; judge?: Job };
}

declare module "./messages.js" {
  interface Replies {
    start: Understood;
    "start/answer": Understood;
    "start/undo": Understood;
    progress: Progress | { is_ready: false };
    verdict: Verdicts | { is_ready: false };
    "verdict/judge": { command: string };
    "verdict/files": { folder: string };
  }
}
