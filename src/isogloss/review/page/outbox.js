// Edits that are not yet on the disk. The browser stores them, so they outlast the tab and the server.
// Any tab may send what another has left, since the server carries out each edit once.

export class Outbox {
  #edits = new Map();
  #prefix;
  #lastTime = 0;

  add(change) {
    this.#lastTime = Math.max(Date.now(), this.#lastTime + 1);
    this.#put({ ...change, id: `${this.#lastTime}-${crypto.randomUUID()}` });
  }

  /** Those to send, oldest first. */
  get waiting() {
    return this.#all().filter(edit => !edit.refusal);
  }

  /** Those that did not fit the file. They are kept until the person has seen their text. */
  get refused() {
    return this.#all().filter(edit => edit.refusal);
  }

  /** Takes up the edits that other tabs have stored for this folder. It is called before any is added. */
  collect(folder) {
    this.#prefix = `${folder}\n`;
    for (const key of Object.keys(localStorage).filter(key => key.startsWith(this.#prefix))) {
      const edit = JSON.parse(localStorage.getItem(key));
      if (edit) this.#edits.set(edit.id, edit);
    }
  }

  /** Takes the server's answer for each id: null if the edit is saved, or else why it was refused. */
  settle(answers) {
    for (const [id, refusal] of Object.entries(answers)) {
      if (refusal && this.#edits.has(id)) this.#put({ ...this.#edits.get(id), refusal });
      else this.remove(id);
    }
  }

  remove(id) {
    this.#edits.delete(id);
    localStorage.removeItem(this.#prefix + id);
  }

  #all() {
    return [...this.#edits.values()].sort((one, other) => (one.id < other.id ? -1 : 1));
  }

  #put(edit) {
    this.#edits.set(edit.id, edit);
    try {
      localStorage.setItem(this.#prefix + edit.id, JSON.stringify(edit));
    } catch {
      // The browser's store is full. The edit is still sent, and closing the tab before that brings a warning.
    }
  }
}
