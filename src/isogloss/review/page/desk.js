// Correcting one recording: which segment is current, and what each action does to it.

import * as changes from "./changes.js";
import { byId, clock, setText } from "./dom.js";
import { Field } from "./field.js";
import { Player } from "./player.js";
import { SegmentList } from "./segment-list.js";
import { Waveform } from "./waveform.js";
import { oneLine } from "./words.js";

const STATES = { draft: "machine draft", unfinished: "not confirmed", checked: "confirmed" };
const LOADED_AHEAD = 3;

export class Desk {
  recording = null;
  /** The current segment as the person saw it, which the server compares with the file. */
  current = null;
  field = new Field();
  player = new Player();
  #list = new SegmentList(segment => this.#goTo(segment));
  #waveform = new Waveform(this.player, {
    onPoint: second => this.replay(second),
    onBoundary: (edge, second) => this.#moveBoundary(edge, second),
  });
  #done = [];
  #soundProblem = "";
  #send;

  /** `send` takes an edit, and lays it over the recording. */
  constructor(send) {
    this.#send = send;
  }

  /** Takes another recording, or null. */
  open(recording) {
    this.keepTyping();
    this.player.stop();
    this.recording = recording;
    this.current = null;
    this.#done = [];
    this.#soundProblem = "";
  }

  /** Follows changes in the recording. Text that the person is reading or typing stays as it is. */
  update() {
    const { segments } = this.recording;
    if (!this.current && segments.length) {
      byId("editor").hidden = false;
      this.#enter(this.recording.awaiting()[0] ?? segments[0]);
    } else if (this.current && segments.length && !this.field.isModified) {
      const seen = this.current;
      const now = this.recording.find(seen) ?? segments.find(one => one.end > seen.start) ?? segments.at(-1);
      const isInPlace = now === this.recording.find(seen);
      const isRenewed = seen.text && seen.state === "draft" && now.state === "draft";
      if (!isInPlace || (!isRenewed && (now.text !== seen.text || now.state !== seen.state))) this.#show(now);
    }
    this.#draw();
  }

  confirm() {
    const { current, field } = this;
    const next = this.recording.awaiting(current)[0];
    const isChange = field.isModified || current.state !== "checked";
    const change = changes.withText(current, field.text, "checked");
    if (next) this.#enter(next); // Its sound comes before any other work.
    else this.#show(change.after[0]);
    if (isChange) this.#make({ ...change, typed: change.after[0].text });
    this.#draw();
  }

  /** Goes to the segment before (-1) or after (1), without confirming this one. */
  step(step) {
    const other = this.recording.beside(this.current, step);
    if (other) this.#goTo(other);
  }

  replay(from = this.current.start) {
    this.player.play(this.recording.name, this.current, from).then(
      () => this.#reportSound(""),
      error => this.#reportSound(`This segment cannot be played. ${error.message}`),
    );
  }

  split() {
    if (!this.#canSplit()) return;
    const { caret, text } = this.field;
    const { start, end } = this.current;
    const share = caret > 0 && caret < text.length ? caret / text.length : 0.5;
    const second = this.#waveform.cut ?? this.#waveform.pauseNear(start + share * (end - start));
    this.keepTyping();
    this.#makeAndEnter(changes.split({ ...this.current, text }, caret, second));
  }

  merge() {
    if (!this.#canMerge()) return;
    this.keepTyping();
    this.#makeAndEnter(changes.merged(this.current, this.recording.neighbour(this.current, 1)));
  }

  rename(name) {
    const oldName = this.recording.speakers.get(this.current.tier);
    if (oneLine(name) !== oldName) this.#make(changes.renamed(oldName, oneLine(name)));
    this.#draw();
  }

  /** Takes back the typing in this segment, or else the last change. A confirmed text returns to the field. */
  undo() {
    if (this.field.isModified) {
      this.field.text = this.current.text;
      return;
    }
    const change = this.#done.pop();
    if (!change) return;
    this.#send({ recording: this.recording.name, tier: change.tier, ...changes.reversed(change) });
    if (change.before.length) this.#enter(change.before[0]);
    if (change.typed !== undefined) this.field.text = change.typed;
    this.#draw();
  }

  /** Saves typing that was not confirmed, so that it is neither lost nor learned. */
  keepTyping() {
    if (!this.current || !this.field.isModified) return;
    const change = changes.withText(this.current, this.field.text, "unfinished");
    this.#make(change);
    this.#show(change.after[0]);
  }

  #moveBoundary(edge, second) {
    this.keepTyping();
    const neighbour = this.recording.neighbour(this.current, edge === "start" ? -1 : 1);
    const change = changes.withBoundary(this.current, edge, second, neighbour);
    this.#make(change);
    this.#show(change.after[0]);
    this.replay(edge === "start" ? this.current.start : Math.max(this.current.start, this.current.end - 1));
    this.#draw();
  }

  #canSplit() {
    return !this.current.locked && this.current.end - this.current.start > 2 * changes.SHORTEST;
  }

  #canMerge() {
    return !this.current.locked && this.recording.neighbour(this.current, 1)?.locked === false;
  }

  #make(change) {
    const { before, after, speaker } = change;
    const tier = (before[0] ?? this.current).tier;
    this.#done.push({ ...change, tier });
    this.#send({ recording: this.recording.name, tier, before, after, speaker });
  }

  #makeAndEnter(change) {
    this.#make(change);
    this.#enter(change.after[0]);
    this.#draw();
  }

  #goTo(segment) {
    this.keepTyping();
    this.#enter(this.recording.find(segment) ?? segment);
    this.#draw();
  }

  #enter(segment) {
    this.current = segment;
    this.replay();
    this.#show(segment);
    this.field.focus();
    for (const next of this.recording.awaiting(segment).slice(0, LOADED_AHEAD)) {
      this.player.prepare(this.recording.name, next);
    }
  }

  #show(segment) {
    this.current = segment;
    this.field.show(this.recording.name, segment);
    this.#waveform.show(this.recording.name, segment);
  }

  #reportSound(problem) {
    this.#soundProblem = problem;
    if (this.recording) this.#drawMessage();
  }

  #draw() {
    const { recording, current } = this;
    const confirmed = recording.segments.filter(segment => segment.state === "checked").length;
    setText(byId("count"), recording.segments.length ? `${confirmed} of ${recording.segments.length}` : "");
    this.#drawMessage();
    this.#list.show(recording);
    byId("editor").hidden = !current;
    if (!current) return;
    this.#list.mark(current);
    const state = current.state === "draft" && !current.text ? "empty" : STATES[current.state];
    setText(byId("state"), `${clock(current.start)} to ${clock(current.end)} · ${state}`);
    if (document.activeElement !== byId("speaker")) byId("speaker").value = recording.speakers.get(current.tier) ?? "";
    byId("split").disabled = !this.#canSplit();
    byId("merge").disabled = !this.#canMerge();
  }

  #drawMessage() {
    const { version, problem, segments } = this.recording;
    let message = problem ?? this.#soundProblem;
    if (version === null) message = "Opening the recording. The first time, it is cut at its pauses.";
    else if (!message && segments.every(one => one.state === "checked")) message = "Every segment is confirmed.";
    setText(byId("message"), message);
  }
}
