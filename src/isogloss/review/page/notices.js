// Saying whether the person's work is on the disk, and showing any text that is not.

import { byId, clock, element, setText, whenChanged } from "./dom.js";

export function noticeBoard(onDismiss) {
  const draw = whenChanged(({ failure, unsaved, refused }) => {
    const notices = refused.map(edit => {
      const dismiss = element("button", { onclick: () => onDismiss(edit.id) }, "Dismiss");
      return notice(`Your change in ${edit.recording} was not saved. ${edit.refusal}`, [edit], dismiss);
    });
    const kept = unsaved.length ? " This browser keeps your changes, and saves them as soon as it can." : "";
    if (failure) notices.unshift(notice(failure + kept, unsaved));
    byId("notices").replaceChildren(...notices);
  });

  return (outbox, failure) => {
    const { waiting, refused } = outbox;
    let status = waiting.length ? "Saving…" : "Saved";
    if (refused.length) status = "Not all saved";
    if (failure) status = "Cannot save";
    setText(byId("saving"), status);
    byId("saving").className = failure || refused.length ? "problem" : "";
    draw({ failure, unsaved: failure ? waiting : [], refused });
  };
}

function notice(message, edits, ...buttons) {
  const segments = edits.flatMap(edit => edit.after).filter(segment => segment.text);
  const quote = ({ start, text }) => element("blockquote", {}, `${clock(start)} `, element("bdi", {}, text));
  return element("div", {}, element("p", {}, message), ...segments.map(quote), ...buttons);
}
