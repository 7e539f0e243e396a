// Finding and joining words, in scripts with and without spaces.

const UNSPACED_SCRIPTS = ["Han", "Hiragana", "Katakana", "Thai", "Lao", "Khmer", "Myanmar", "Tibetan"];
const UNSPACED = new RegExp(UNSPACED_SCRIPTS.map(script => `\\p{sc=${script}}`).join("|"), "u");

export const oneLine = text => text.toWellFormed().trim().split(/\s+/).join(" ");

export function joined(first, second) {
  const isUnspaced = UNSPACED.test([...first].at(-1) ?? "") && UNSPACED.test([...second][0] ?? "");
  return oneLine(first + (isUnspaced ? "" : " ") + second);
}

/** The start and end of each place where one of `words` stands whole in `text`, in order. */
export function rangesOf(words, text) {
  const ranges = [];
  for (const word of new Set(words.filter(Boolean))) {
    for (let start = text.indexOf(word); start >= 0; start = text.indexOf(word, start + word.length)) {
      const end = start + word.length;
      const isPart = /[\p{L}\p{M}]$/u.test(text.slice(0, start)) || /^[\p{L}\p{M}]/u.test(text.slice(end));
      if (!isPart || UNSPACED.test(word)) ranges.push([start, end]);
    }
  }
  return ranges.sort((one, other) => one[0] - other[0]);
}

/** `text` as nodes, with each of `words` in a <mark>. */
export function marked(words, text) {
  const nodes = [];
  let reached = 0;
  for (const [start, end] of rangesOf(words, text)) {
    if (start < reached) continue;
    const mark = document.createElement("mark");
    mark.textContent = text.slice(start, end);
    nodes.push(text.slice(reached, start), mark);
    reached = end;
  }
  return [...nodes, text.slice(reached)];
}
