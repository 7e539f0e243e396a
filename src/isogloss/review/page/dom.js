// Building the page's elements. Text only ever enters as text nodes, never as markup.

export const byId = id => document.getElementById(id);

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/** Screen readers announce every change, so the same text is not set again. */
export function setText(target, text) {
  if (target.textContent !== text) target.textContent = text;
}

/** Wraps a drawing function so that it is skipped while its data stays the same, which keeps focus and selection. */
export function whenChanged(draw) {
  let drawn;
  return data => {
    const wanted = JSON.stringify(data);
    if (wanted !== drawn) draw(data);
    drawn = wanted;
  };
}

/** Seconds as m:ss, or h:mm:ss. */
export function clock(seconds) {
  return new Date(1000 * seconds).toISOString().slice(11, 19).replace(/^00:0?|^0/, "");
}
