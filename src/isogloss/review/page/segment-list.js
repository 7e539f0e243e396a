// The list of a recording's segments. It may have thousands, so only the rows that have changed are made again.

import { byId, clock, element } from "./dom.js";
import { placeOf } from "./recording.js";
import { marked } from "./words.js";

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
    let following = this.#list.firstElementChild;
    for (const { item } of rows.values()) {
      if (item === following) following = item.nextElementSibling;
      else this.#list.insertBefore(item, following);
    }
    this.#rows = rows;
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

  #centre(item) {
    this.#list.scrollTop = item.offsetTop - (this.#list.clientHeight - item.offsetHeight) / 2;
  }
}

function looksAlike(one, other) {
  return one === other || (one.text === other.text && one.state === other.state && `${one.unsure}` === `${other.unsure}`);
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
