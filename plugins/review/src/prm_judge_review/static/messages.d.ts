// What the server sends the labelling and voting pages. _desk.py makes it.

/** Rollouts to watch, with nothing that names them. Without an `id`, there are none left. */
export interface Offer {
  id: string | null;
  /** The instructions. */
  tasks: string[];
  /** For each rollout, the address of each view. */
  rollouts: string[][];
  /** Those of the offer that is likely to follow. */
  upcoming?: string[][];
}

export type Outcome = "success" | "failure" | "unfair";

/** What a label says beside its outcome. */
export interface Marks {
  stage: string | null;
  stage_times: Record<string, number> | null;
  credit: number | null;
  time_to_success: number | null;
  interventions: number | null;
  reason: string;
}

/** What may be said of a case. */
export interface Form {
  stages: string[];
  rubric: string;
  scope: "task" | "all";
  reasons: string[];
  is_timed: boolean;
  has_clock: boolean;
}

/** What has been said of a case. Only a correction is given in sight of it. */
export interface Said extends Marks {
  label: Outcome | null;
  /** By reviewer. */
  opinions: Record<string, string>;
  corrections: Record<string, string>;
}

export interface CaseOffer extends Offer, Partial<Form>, Partial<Said> {}

export interface LabelTally {
  cases: number;
  random: number;
  waiting: number;
  unplayable: number;
  disputed: number;
  incomplete: number;
  /** Of this queue, for this reviewer. */
  left: number;
  skipped: number;
}

export interface PairOffer extends Offer {
  tally: { votes: number; pairs: number; compared: number; unplayable: number };
  same_start: boolean;
}

/** By the request's path under `review/`. */
export interface Replies {
  presence: object;
  label: { saved: boolean };
  "label/next": CaseOffer & { tally: LabelTally };
  "label/case": CaseOffer & Said;
  "label/form": Form;
  "label/stages": Form;
  vote: { saved: boolean };
  "vote/next": PairOffer;
}
