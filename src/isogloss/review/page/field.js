// The text field, with the marks on doubtful words, their other readings, and the buttons for special letters.

import { get } from "./api.js";
import { byId, element, whenChanged } from "./dom.js";
import { marked, oneLine, rangesOf } from "./words.js";

export class Field {
  #input = byId("text");
  #segment = null;
  #readings = new Map();

  constructor() {
    this.#input.addEventListener("input", () => this.#drawDoubts());
  }

  get text() {
    return oneLine(this.#input.value);
  }

  set text(text) {
    this.#input.value = text;
    this.#drawDoubts();
  }

  /** Whether the person has changed the text that was shown. */
  get isModified() {
    return this.#segment !== null && this.text !== oneLine(this.#segment.text);
  }

  /** The cursor's place in `text`. */
  get caret() {
    return oneLine(this.#input.value.slice(0, this.#input.selectionStart)).length;
  }

  focus() {
    this.#input.focus();
  }

  async show(recording, segment) {
    this.#segment = segment;
    this.#readings = new Map();
    if (this.#input.value !== segment.text) this.#input.value = segment.text;
    this.#drawDoubts();
    if (!segment.unsure.length) return;
    const { tier, start, end } = segment;
    const pairs = await get("alternatives", { recording, tier, start, end }).then(reply => reply.json(), () => []);
    if (segment !== this.#segment) return;
    this.#readings = new Map(pairs);
    this.#drawDoubts();
  }

  showLetters = whenChanged(letters => {
    const label = letter => (/\p{M}/u.test(letter) ? `◌${letter}` : letter);
    byId("letters").replaceChildren(...letters.map(letter => this.#button(label(letter), () => this.#type(letter))));
  });

  #drawDoubts() {
    const text = this.#input.value;
    const unsure = [...new Set(this.#segment.unsure)];
    byId("marks").replaceChildren(...marked(unsure, text));
    const open = unsure.filter(word => this.#readingsOf(word) && rangesOf([word], text).length);
    byId("alternatives").replaceChildren(...open.map(word => this.#choices(word)));
  }

  /** A draft may have a capital where the model's own word has none. */
  #readingsOf(word) {
    return this.#readings.get(word) ?? this.#readings.get(word.toLowerCase());
  }

  #choices(word) {
    const replace = reading => {
      const [[start, end]] = rangesOf([word], this.#input.value);
      this.#input.setSelectionRange(start, end);
      this.#type(reading);
    };
    const buttons = this.#readingsOf(word).map(reading => this.#button(reading, () => replace(reading)));
    return element("div", { dir: "auto" }, element("mark", {}, word), ...buttons);
  }

  #button(label, onclick) {
    return element("button", { onclick, dir: "auto" }, label);
  }

  /** This is the only way of inserting text that the browser's own undo knows of. */
  #type(text) {
    this.focus();
    document.execCommand("insertText", false, text);
  }
}
