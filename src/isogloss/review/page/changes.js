// What each action makes of the segments. A change has those `before` it and those `after` it.

import { joined, oneLine } from "./words.js";

export const SHORTEST = 0.1; // seconds

const toMillisecond = seconds => Math.round(1000 * seconds) / 1000;
const clamped = (value, least, most) => toMillisecond(Math.min(Math.max(value, least), most));

export function withText(segment, text, state) {
  return { before: [segment], after: [{ ...segment, text, state, unsure: [] }] };
}

/** The halves of a confirmed segment must be confirmed again, since the cut may not match the text. */
export function split(segment, caret, second) {
  const cut = clamped(second, segment.start + SHORTEST, segment.end - SHORTEST);
  const state = segment.state === "draft" ? "draft" : "unfinished";
  const first = { ...segment, state, end: cut, text: oneLine(segment.text.slice(0, caret)) };
  const last = { ...segment, state, start: cut, text: oneLine(segment.text.slice(caret)) };
  return { before: [segment], after: [first, last] };
}

export function merged(first, last) {
  const state = first.state === last.state ? first.state : "unfinished";
  const unsure = [...first.unsure, ...last.unsure];
  const text = joined(first.text, last.text);
  return { before: [first, last], after: [{ ...first, state, unsure, text, end: last.end }] };
}

/** `edge` is "start" or "end". A `neighbour` that touches it, or is in its way, gives or takes the difference. */
export function withBoundary(segment, edge, second, neighbour) {
  const [other, outward] = edge === "start" ? ["end", -1] : ["start", 1];
  const innermost = segment[other] + outward * SHORTEST;
  let outermost = edge === "start" ? 0 : Infinity;
  if (neighbour) outermost = neighbour.locked ? neighbour[other] : neighbour[edge] - outward * SHORTEST;
  const time = clamped(second, Math.min(innermost, outermost), Math.max(innermost, outermost));

  const change = { before: [segment], after: [{ ...segment, [edge]: time }] };
  if (!neighbour || neighbour.locked) return change;
  const isTouching = neighbour[other] === segment[edge];
  const isInTheWay = outward * (time - neighbour[other]) > 0;
  if (isTouching || isInTheWay) {
    change.before.push(neighbour);
    change.after.push({ ...neighbour, [other]: time });
  }
  return change;
}

export function renamed(oldName, newName) {
  return { before: [], after: [], speaker: [oldName, newName] };
}

export function reversed({ before, after, speaker }) {
  return { before: after, after: before, speaker: speaker?.toReversed() };
}
