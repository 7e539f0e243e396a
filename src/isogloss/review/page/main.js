// Keeping the page and the server in step. One request at a time sends the edits and brings back what has changed.

import { address, post } from "./api.js";
import { connectControls } from "./controls.js";
import { Desk } from "./desk.js";
import { byId, setText } from "./dom.js";
import { showCorrected, showModel } from "./learning.js";
import { noticeBoard } from "./notices.js";
import { Outbox } from "./outbox.js";
import { showRecordings } from "./recording-list.js";
import { Recording } from "./recording.js";

const POLL_MS = 1000;

const outbox = new Outbox();
const desk = new Desk(send);
const showSaving = noticeBoard(id => {
  outbox.remove(id);
  showSaving(outbox, failure);
});
let failure = null;
let syncNow = () => {};

function send(edit) {
  outbox.add(edit);
  desk.recording.overlay(outbox.waiting);
  showSaving(outbox, failure);
  syncNow();
}

async function sync() {
  const { recording, current } = desk;
  const edits = outbox.waiting;
  const asked = { edits, recording: recording?.name, version: recording?.version, second: current?.start };
  const reply = await (await post("sync", asked)).json();
  failure = reply.failure;
  outbox.collect(reply.folder);
  outbox.settle(reply.settled);
  if (reply.file) recording.load(reply.file);
  if (recording && !reply.recordings.some(({ name }) => name === recording.name)) location.hash = "";
  if (desk.recording && (reply.file || edits.length)) {
    desk.recording.overlay(outbox.waiting);
    desk.update();
  }
  if (!desk.recording) showRecordings(reply.recordings);
  desk.field.showLetters(reply.letters);
  showModel(reply.model);
  showCorrected(reply.corrected);
}

function openView() {
  const name = decodeURIComponent(location.hash.slice(1));
  desk.open(name ? new Recording(name) : null);
  byId("recordings").hidden = Boolean(name);
  for (const id of ["desk", "home", "count", "downloads"]) byId(id).hidden = !name;
  setText(byId("title"), name.replace(/\.eaf$/i, "") || "Recordings");
  for (const link of byId("downloads").querySelectorAll("a")) {
    link.href = address("download", { recording: name, format: link.dataset.format });
  }
  if (name) desk.update();
  syncNow();
}

connectControls(desk);
byId("learn").addEventListener("click", () => {
  if (desk.current) desk.field.focus();
  post("learn").then(syncNow, syncNow);
});
addEventListener("hashchange", openView);
addEventListener("beforeunload", event => {
  if (failure && (outbox.waiting.length || desk.field.isModified)) event.preventDefault();
});
addEventListener("pagehide", () => {
  desk.keepTyping();
  if (outbox.waiting.length) post("sync", { edits: outbox.waiting }, { keepalive: true }).catch(() => {});
});
openView();

while (true) {
  const asked = new Promise(resolve => (syncNow = resolve));
  try {
    await sync();
  } catch (error) {
    failure = error.message;
  }
  showSaving(outbox, failure);
  await Promise.race([asked, new Promise(resolve => setTimeout(resolve, POLL_MS))]);
}
