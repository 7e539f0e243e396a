// The open recording as the person sees it: what the server last sent, with the edits that are on their way.

export const placeOf = ({ tier, start, end }) => `${Math.round(1000 * start)} ${Math.round(1000 * end)} ${tier}`;

export class Recording {
  version = null;
  problem = null;
  segments = [];
  speakers = new Map();
  #saved = { segments: [], speakers: [] };

  constructor(name) {
    this.name = name;
  }

  load({ version, problem, segments, speakers }) {
    Object.assign(this, { version, problem });
    this.#saved = { segments, speakers };
  }

  /** Lays the unsaved edits over the saved file. */
  overlay(edits) {
    this.segments = this.#saved.segments;
    this.speakers = new Map(this.#saved.speakers);
    for (const { recording, tier, before, after, speaker } of edits) {
      if (recording !== this.name) continue;
      if (speaker) this.speakers.set(tier, speaker[1]);
      const replaced = [...before, ...after];
      const kept = this.segments.filter(segment => !replaced.some(other => isSamePlace(segment, other)));
      this.segments = [...kept, ...after].sort((one, other) => one.start - other.start || one.end - other.end);
    }
  }

  /** The segment that is now in the place of `segment`, if any is. */
  find(segment) {
    return this.segments.find(other => isSamePlace(segment, other));
  }

  /** The segment before (-1) or after (1) another, on any tier. */
  beside(segment, step) {
    return this.segments[this.segments.indexOf(this.find(segment)) + step];
  }

  /** The same, on that segment's own tier. */
  neighbour(segment, step) {
    const own = this.segments.filter(other => other.tier === segment.tier);
    return own[own.indexOf(this.find(segment)) + step];
  }

  /** The segments that await the person: those after `segment`, and then those before it. */
  awaiting(segment) {
    const index = segment ? this.segments.indexOf(this.find(segment)) : -1;
    const ordered = [...this.segments.slice(index + 1), ...this.segments.slice(0, Math.max(index, 0))];
    return ordered.filter(other => other.state !== "checked");
  }
}

function isSamePlace(one, other) {
  const drift = Math.abs(one.start - other.start) + Math.abs(one.end - other.end);
  return drift < 0.0005 && one.tier === other.tier;
}
