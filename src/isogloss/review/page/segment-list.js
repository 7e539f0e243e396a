// The list of a recording's segments. It may have thousands, so only the rows that have changed are made again.

import { byId, clock, element } from "./dom.js";
import { placeOf } from "./recording.js";
import { marked } from "./words.js";

const BLOCK_ROWS = 50;

export class SegmentList {
  #list = byId("segments");
  #rows = new Map();
  #current = null;

  constructor(onChoose) {
    this.#list.addEventListener("click", event => {
      const row = event.target.closest("li");
      if (row) onChoose(this.#rows.get(row.dataset.place).segment);
    });
  }

  show({ segments, speakers }) {
    const rows = new Map();
    for (const segment of segments) {
      const place = placeOf(segment);
      const speaker = speakers.get(segment.tier) || (speakers.size > 1 ? segment.tier : "");
      const old = this.#rows.get(place);
      const isSame = old?.speaker === speaker && looksAlike(old.segment, segment);
      rows.set(place, { segment, speaker, item: isSame ? old.item : itemFor(segment, speaker, place) });
    }
    for (const [place, { item }] of this.#rows) {
      if (rows.get(place)?.item !== item) item.remove();
    }
    this.#rows = rows;
    this.#arrange([...rows.values()].map(row => row.item));
  }

  mark(segment) {
    const item = this.#rows.get(placeOf(segment))?.item;
    if (item === this.#current) return;
    const hasMoved = item?.dataset.place !== this.#current?.dataset.place;
    this.#current?.removeAttribute("aria-current");
    item?.setAttribute("aria-current", "true");
    this.#current = item;
    if (item && hasMoved) requestAnimationFrame(() => this.#centre(item));
  }

  /** The browser passes over a block that is out of sight, which is far quicker than passing over each row. */
  #arrange(items) {
    const count = Math.ceil(items.length / BLOCK_ROWS);
    for (let index = 0; index < count; index += 1) {
      const block = this.#list.children[index] ?? this.#list.appendChild(element("ol"));
      const own = items.slice(index * BLOCK_ROWS, (index + 1) * BLOCK_ROWS);
      if (own.some((item, row) => item !== block.children[row])) block.replaceChildren(...own);
    }
    while (this.#list.children.length > count) this.#list.lastElementChild.remove();
  }

  #centre(item) {
    const [row, list] = [item.getBoundingClientRect(), this.#list.getBoundingClientRect()];
    this.#list.scrollTop += row.top - list.top - (list.height - row.height) / 2;
  }
}

function looksAlike(one, other) {
  return one.text === other.text && one.state === other.state && one.unsure.join() === other.unsure.join();
}

function itemFor(segment, speaker, place) {
  const item = element(
    "li",
    { className: segment.state },
    element("time", {}, clock(segment.start)),
    element("span", { className: "speaker" }, speaker),
    element("span", { className: "text", dir: "auto" }, ...marked(segment.unsure, segment.text)),
  );
  item.dataset.place = place;
  return item;
}
