// Renders the conversation, and keeps its text in sessionStorage for a reload. Audio is kept in memory only.
import { createButton, createElement, elements, formatLabel, formatPercent, formatValue } from "./dom.js";

const HISTORY_KEY = "conversation";
const MAX_HISTORY_ENTRIES = 200;
const log = elements.conversation;

let entries = [];
let openTurn; // the entry and element of the turn that the bot is answering
let onReplyButtonClick, onReplayClick;

export function initializeConversation(handlers, isRestored) {
  ({ onReplyButtonClick, onReplayClick } = handlers);
  entries = isRestored ? JSON.parse(sessionStorage.getItem(HISTORY_KEY) ?? "[]") : [];
  entries.forEach((entry) => appendElement(RENDERERS[entry.type](entry)));
  // An error message or an on-screen keyboard reduces the log's height, which would hide its last entry.
  new ResizeObserver(scrollToEnd).observe(log);
}

export function showNote(text) {
  addEntry({ type: "note", text });
}

export function showReply({ text, buttons, image }) {
  if (text || image || buttons?.length) addEntry({ type: "reply", text, buttons, image });
}

export function showTurn({ parse, milliseconds, repair, wav }) {
  const entry = { type: "turn", parse, milliseconds, repair };
  openTurn = { entry, element: addEntry(entry) };
  if (wav) openTurn.element.append(renderAudioControls(wav));
}

// A form can accept an answer that has no intent, such as a name.
export function completeTurn({ accepted_slot: acceptedSlot }) {
  if (openTurn && acceptedSlot) {
    openTurn.entry.acceptedSlot = acceptedSlot;
    openTurn.element.querySelector(".metadata").replaceWith(renderMetadata(openTurn.entry));
    saveHistory();
  }
  openTurn = undefined;
}

function addEntry(entry) {
  entries = [...entries.slice(1 - MAX_HISTORY_ENTRIES), entry];
  saveHistory();
  return appendElement(RENDERERS[entry.type](entry));
}

function saveHistory() {
  sessionStorage.setItem(HISTORY_KEY, JSON.stringify(entries));
}

function appendElement(element) {
  elements.hint.remove();
  log.append(element);
  queueMicrotask(scrollToEnd);
  return element;
}

function scrollToEnd() {
  log.scrollTop = log.scrollHeight;
}

function renderMetadata({ parse: { intent, entities, audio }, milliseconds, repair, acceptedSlot }) {
  const isFallback = intent.name === "nlu_fallback";
  const prediction = [
    createElement("span", "intent", intent.full_retrieval_intent_name ?? intent.name),
    isFallback
      ? createElement("span", "rejected", formatLabel(audio?.rejection ?? "not understood"))
      : createElement("span", "confidence", formatPercent(intent.confidence)),
  ];
  return createElement("p", "metadata",
    ...(repair || (isFallback && acceptedSlot) ? [] : prediction),
    repair && createElement("span", "accepted", `${repair} request`),
    ...entities.map(({ entity, value }) => createElement("span", "entity", `${entity}: ${formatValue(value)}`)),
    acceptedSlot && createElement("span", "accepted", `accepted as ${formatLabel(acceptedSlot)}`),
    audio && createElement("span", "time", `${Math.round(milliseconds)} ms`));
}

// `wav` is a base64-encoded WAV file of the clip that the model parsed.
function renderAudioControls(wav) {
  const bytes = Uint8Array.from(atob(wav), (character) => character.charCodeAt(0));
  const url = URL.createObjectURL(new Blob([bytes], { type: "audio/wav" }));
  const download = `turn-${new Date().toISOString().replace(/\D/g, "")}.wav`;
  return createElement("p", "audio-controls",
    createButton("Replay", () => onReplayClick(url), "link"),
    Object.assign(createElement("a", "link", "Download"), { href: url, download }));
}

const RENDERERS = {
  note: ({ text }) => createElement("p", "note", text),
  reply: ({ text, buttons, image }) => createElement("div", "bot",
    createElement("p", "", text ?? (image && `Image: ${image}`)),
    ...(buttons ?? []).map(({ title, payload }) => createButton(title, () => onReplyButtonClick(payload ?? title)))),
  turn: (entry) => {
    const nearest = (entry.parse.audio?.nearest ?? []).map(({ text, intent, score }) =>
      createElement("li", "", `“${text}” · ${intent} · ${score.toFixed(2)}`));
    return createElement("div", "caller", createElement("p", "transcript", entry.parse.button ?? entry.parse.text), renderMetadata(entry),
      nearest.length && createElement("details", "",
        createElement("summary", "", "Nearest examples"), createElement("ol", "", ...nearest)));
  },
};
