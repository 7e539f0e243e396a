// The desk's keys and buttons.

import { byId } from "./dom.js";

export function connectControls(desk) {
  const actions = {
    confirm: () => desk.confirm(),
    replay: () => desk.replay(),
    back: () => desk.step(-1),
    skip: () => desk.step(1),
    undo: () => desk.undo(),
    split: () => desk.split(),
    merge: () => desk.merge(),
  };
  for (const [name, action] of Object.entries(actions)) {
    byId(name).addEventListener("click", () => {
      action();
      desk.field.focus();
    });
  }

  document.addEventListener("keydown", event => {
    // An input method uses Enter, Esc and the arrows itself. Safari tells of it only by the code 229.
    if (!desk.current || event.isComposing || event.keyCode === 229) return;
    const name = actionFor(event, desk.field.isModified);
    if (name) {
      event.preventDefault();
      if (!event.repeat || name === "back" || name === "skip") actions[name]();
    } else if (event.key === "Enter" && !event.target.matches("a, button, select")) {
      event.preventDefault();
      desk.field.focus();
    }
  });

  byId("speaker").addEventListener("change", event => desk.rename(event.target.value));
  byId("speed").addEventListener("change", event => desk.player.set({ playbackRate: Number(event.target.value) }));
  byId("loop").addEventListener("change", event => desk.player.set({ loop: event.target.checked }));
}

/** No key is taken that types a letter on some keyboard, as Alt and Ctrl+Alt with a letter do. */
function actionFor(event, isTyping) {
  const { key, shiftKey, altKey, target } = event;
  const command = (event.ctrlKey || event.metaKey) && !altKey;
  if (key === "Escape") return "replay";
  if (target === byId("speaker") || target === byId("speed")) return null;
  if (altKey && key === "ArrowUp") return "back";
  if (altKey && key === "ArrowDown") return "skip";
  if (command && key === "Enter") return shiftKey ? "merge" : "split";
  if (key === "Enter" && target === byId("text")) return "confirm";
  // On a keyboard for another script, the key is known by its place.
  const isZ = /^[a-z]$/i.test(key) ? key.toLowerCase() === "z" : event.code === "KeyZ";
  // While there is typing to take back, the browser's own undo does that.
  return command && isZ && !shiftKey && !isTyping ? "undo" : null;
}
