// What the model is doing, and how much of its text has needed correcting.

import { byId, setText, whenChanged } from "./dom.js";

const minutes = seconds => `${Math.floor(seconds / 6) / 10}`;
const percent = share => `${Math.round(100 * share)} %`;

export const showModel = whenChanged(model => {
  const { hasModel, activity, progress, confirmedSeconds, neededSeconds } = model;
  const isLearning = activity === "learning";
  const isEnough = confirmedSeconds >= neededSeconds;
  setText(byId("model-state"), describe(model));
  setText(byId("model-problem"), model.problem);

  const bar = byId("model-progress");
  bar.hidden = !isLearning && (hasModel || isEnough);
  if (!isLearning) bar.value = confirmedSeconds / neededSeconds;
  else if (progress) bar.value = progress[1] / 100;
  else bar.removeAttribute("value");

  const button = byId("learn");
  button.hidden = isLearning || !(hasModel ? confirmedSeconds > 0 : isEnough);
  button.className = hasModel ? "" : "primary";
  setText(button, hasModel ? "Learn now" : "Train a model");
});

function describe({ hasModel, activity, progress, rounds, confirmedSeconds, neededSeconds }) {
  if (activity === "learning") {
    const stage = progress ? ` ${progress[0]}: ${progress[1]} %.` : "";
    return `Learning from what you have confirmed. You can go on working.${stage}`;
  }
  if (activity === "revising") return "Going over all that you have confirmed. You can go on working.";
  if (activity === "drafting") return "Writing new drafts.";
  if (hasModel && !rounds) return "It will learn from the segments that you confirm.";
  if (hasModel) return `It has learned ${rounds === 1 ? "once" : `${rounds} times`} since you started.`;
  if (confirmedSeconds < neededSeconds) {
    const [confirmed, needed] = [confirmedSeconds, neededSeconds].map(minutes);
    return `None yet. You have confirmed ${confirmed} of the ${needed} minutes that one needs.`;
  }
  return "There is enough to train one. That takes ten minutes or more, after a large download the first time.";
}

export const showCorrected = whenChanged(shares => {
  const section = byId("corrected");
  section.hidden = !shares.length;
  if (!shares.length) return;
  const top = Math.max(...shares, 0.01);
  const line = shares.length > 1 ? shares : [...shares, ...shares];
  const points = line.map((share, index) => `${(200 * index) / (line.length - 1)},${59 - (55 * share) / top}`);
  section.querySelector("polyline").setAttribute("points", points.join(" "));
  const [first, last] = [percent(shares[0]), percent(shares.at(-1))];
  setText(section.querySelector("p"), shares.length > 1 ? `${first} at first, ${last} lately` : `${first} so far`);
});
