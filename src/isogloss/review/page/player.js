// Playing segments. Those that come next are loaded ahead, so that they start at once.

import { get } from "./api.js";

const MOST_LOADED = 12;

export class Player {
  #loaded = new Map();
  #audio = null;
  #start = 0;
  #turn = 0;
  #settings = { playbackRate: 1, loop: false };

  /** The second of the recording that is being heard, or null. */
  get second() {
    return this.#audio && !this.#audio.paused ? this.#start + this.#audio.currentTime : null;
  }

  /** Takes `playbackRate` or `loop`. A change of speed keeps the pitch. */
  set(settings) {
    Object.assign(this.#settings, settings);
    if (this.#audio) Object.assign(this.#audio, settings);
  }

  prepare(recording, segment) {
    this.#load(recording, segment).audio.catch(() => {}); // It is reported if the segment is played.
  }

  async play(recording, segment, from = segment.start) {
    this.stop();
    const turn = this.#turn;
    const loading = this.#load(recording, segment);
    const audio = loading.ready ?? (await loading.audio);
    if (turn !== this.#turn) return;
    this.#audio = Object.assign(audio, this.#settings);
    this.#start = segment.start;
    if (audio.currentTime !== from - segment.start) audio.currentTime = from - segment.start; // Seeking takes time.
    try {
      await audio.play();
    } catch (error) {
      // The person has moved on, or has not yet pressed a key in a page that was just loaded.
      if (!["AbortError", "NotAllowedError"].includes(error.name)) throw error;
    }
  }

  stop() {
    this.#turn += 1;
    this.#audio?.pause();
  }

  #load(recording, { start, end }) {
    const key = `${start} ${end} ${recording}`;
    const loading = this.#loaded.get(key) ?? this.#fetch(key, { recording, start, end });
    this.#loaded.delete(key);
    this.#loaded.set(key, loading);
    if (this.#loaded.size > MOST_LOADED) {
      const [oldestKey, oldest] = this.#loaded.entries().next().value;
      this.#loaded.delete(oldestKey);
      oldest.audio.then(audio => URL.revokeObjectURL(audio.src), () => {});
    }
    return loading;
  }

  #fetch(key, stretch) {
    const loading = {};
    loading.audio = get("sound", stretch)
      .then(response => response.blob())
      .then(blob => (loading.ready = new Audio(URL.createObjectURL(blob))));
    loading.audio.catch(() => this.#loaded.delete(key));
    return loading;
  }
}
