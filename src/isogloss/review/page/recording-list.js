// The first view: every recording, with its progress.

import { byId, element, whenChanged } from "./dom.js";

export const showRecordings = whenChanged(recordings => {
  const list = byId("recordings").querySelector("ul");
  const focused = list.contains(document.activeElement) && document.activeElement.hash;
  list.replaceChildren(...recordings.map(itemFor));
  if (focused) [...list.querySelectorAll("a")].find(link => link.hash === focused)?.focus();
});

function itemFor({ name, checked, total, problem }) {
  const link = element(
    "a",
    { href: `#${encodeURIComponent(name)}` },
    element("bdi", {}, name.replace(/\.eaf$/i, "")),
    element("progress", { value: checked, max: total || 1 }),
    element("span", {}, total ? `${checked} of ${total}` : "not begun"),
    element("p", { className: "problem" }, problem ?? ""),
  );
  return element("li", {}, link);
}
