// What the page that splits recordings gets from _cuts.py, and what it keeps in the browser.

/** It lasts until the next starts, and the first starts at frame 0. */
export interface Part {
  start: number;
  /** null keeps the recording's own, and "" leaves the part out. */
  policy: string | null;
}

export interface Recording {
  id: string;
  name: string;
  /** As its source says. */
  policy: string;
  stored: Part[] | null;
}

export interface Video {
  url: string;
  /** The second of the file at which each frame comes. */
  times: number[];
}

/** Each may come as `{working: true}` first. */
export interface SlowReplies {
  recordings: { recordings: Recording[] };
  video: Video;
  proposal: { parts: Part[] };
}

/** Work on one recording that the server doesn't have yet. */
export interface Draft {
  parts: Part[];
  isConfirmed: boolean;
  /** The policies, in the order of their digits. */
  names: string[];
  /** What was stored when it was begun. */
  stored: Part[] | null;
}
