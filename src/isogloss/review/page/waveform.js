// The picture of the current segment and a little around it, with a slider for each of its boundaries.

import { get } from "./api.js";
import { byId } from "./dom.js";

const MARGIN = 1.5; // seconds on either side
const PAUSE_REACH = 0.4; // seconds from a guessed cut in which a pause is sought
const EDGES = ["start", "end"];

export class Waveform {
  /** The second that the person has clicked in this segment, or null. */
  cut = null;
  #picture = byId("waveform");
  #segment = null;
  #view = { start: 0, end: 1, peaks: [] };

  constructor(player, { onPoint, onBoundary }) {
    this.#picture.addEventListener("mousedown", event => {
      if (event.target !== this.#picture) return;
      event.preventDefault(); // The text keeps its cursor.
      const { start, end } = this.#view;
      const second = start + (event.offsetX / this.#picture.clientWidth) * (end - start);
      this.#setCut(second > this.#segment.start && second < this.#segment.end ? second : null);
      onPoint(this.cut ?? this.#segment.start);
    });
    for (const edge of EDGES) {
      byId(edge).addEventListener("input", () => this.#drawSpan(...EDGES.map(one => byId(one).valueAsNumber)));
      byId(edge).addEventListener("change", () => onBoundary(edge, byId(edge).valueAsNumber));
    }
    setInterval(() => this.#place(byId("playhead"), player.second), 40);
  }

  async show(recording, segment) {
    this.#segment = segment;
    this.#setCut(null);
    const stretch = { start: Math.max(0, segment.start - MARGIN), end: segment.end + MARGIN };
    this.#draw({ ...stretch, peaks: [] });
    // The player reports a recording that cannot be read.
    const view = await get("waveform", { recording, ...stretch }).then(response => response.json(), () => null);
    if (view && segment === this.#segment) this.#draw(view);
  }

  /** The quietest moment near `second`. */
  pauseNear(second) {
    const { start, end, peaks } = this.#view;
    let best = { time: second, cost: Infinity };
    peaks.forEach((_, index) => {
      const time = start + ((index + 0.5) / peaks.length) * (end - start);
      const distance = Math.abs(time - second);
      const cost = Math.max(...peaks.slice(Math.max(index - 2, 0), index + 3)) + 10 * distance;
      if (distance <= PAUSE_REACH && cost < best.cost) best = { time, cost };
    });
    return best.time;
  }

  #draw(view) {
    this.#view = view;
    const bars = view.peaks.map((peak, index) => `M${index} ${-peak - 1}h1v${2 * peak + 2}h-1`);
    this.#picture.querySelector("svg").setAttribute("viewBox", `0 -105 ${view.peaks.length || 1} 210`);
    this.#picture.querySelector("path").setAttribute("d", bars.join(""));
    for (const edge of EDGES) {
      const value = this.#segment[edge];
      Object.assign(byId(edge), { min: view.start, max: view.end, value, disabled: this.#segment.locked });
    }
    this.#drawSpan(this.#segment.start, this.#segment.end);
    this.#setCut(this.cut);
  }

  #drawSpan(start, end) {
    const style = byId("span").style;
    style.left = `${this.#percent(start)}%`;
    style.right = `${Math.max(0, 100 - this.#percent(end))}%`;
  }

  #setCut(second) {
    this.cut = second;
    this.#place(byId("cut"), second);
  }

  #place(line, second) {
    line.hidden = second === null;
    if (second !== null) line.style.left = `${Math.min(100, this.#percent(second))}%`;
  }

  #percent(second) {
    return (100 * (second - this.#view.start)) / (this.#view.end - this.#view.start);
  }
}
