// Shows one captured turn, and the form that corrects its labels.
import { createButton, createElement, elements, formatLabel, formatPercent, formatValue } from "./dom.js";

let entityNames = [];

export function setLabelChoices({ intents, entities }) {
  elements.intent.replaceChildren(...intents.map((name) => new Option(name)));
  entityNames = entities;
  elements["add-value"].disabled = !entities.length;
}

export function formatTime(timestamp) {
  return new Date(1000 * timestamp).toLocaleString([], { dateStyle: "short", timeStyle: "short" });
}

export function renderBadges({ intent, doubts, review }) {
  return [
    createElement("span", "intent", intent),
    ...doubts.map((doubt) => createElement("span", "rejected", formatLabel(doubt))),
    ...(review?.destinations ?? []).map((destination) => createElement("span", "accepted", `in ${destination}`)),
  ];
}

export function showTurn(turn, audioBlob) {
  const { parse, context } = turn;
  const { rejection, withheld, nearest, value_confidence: valueConfidences } = parse.audio;
  elements.origin.textContent = `${formatTime(turn.captured_at)} · ${turn.channel} · ${turn.sender}`;
  elements.prompt.textContent = context.prompt && `Bot: ${context.prompt}`;
  elements.heard.textContent = turn.text ? `“${turn.text}”` : "No transcript";
  const details = [
    rejection ? formatLabel(rejection) : formatPercent(parse.intent.confidence),
    ...(context.requested_slot ? [`asked for ${context.requested_slot}`] : []),
    ...Object.entries(valueConfidences).map(([name, confidence]) => `${name} ${formatPercent(confidence)}`),
    ...withheld.map((name) => `${name} withheld`),
  ];
  elements.prediction.replaceChildren(...renderBadges(turn), ...details.map((text) => createElement("span", "", text)));
  URL.revokeObjectURL(elements.player.src);
  elements.player.src = URL.createObjectURL(audioBlob);
  renderAlternatives(parse.audio.alternatives);
  elements.nearest.replaceChildren(...nearest.map(({ text, intent, score }) =>
    createElement("li", "", `“${text}” · ${intent} · ${score.toFixed(2)}`)));
  fillFields(turn);
}

function fillFields({ intent, text, parse, review }) {
  elements.intent.value = review?.intent ?? intent;
  elements.text.value = review?.text ?? text;
  const pairs = review
    ? Object.entries(review.entities).flatMap(([name, values]) => values.map((value) => [name, value]))
    : parse.entities.map(({ entity, value }) => [entity, formatValue(value)]);
  elements.values.replaceChildren();
  pairs.forEach(([name, value]) => addValueRow(name, value));
}

function renderAlternatives({ intents, transcripts }) {
  const choices = [
    ...intents.map(({ name, confidence }) => [`${name} ${formatPercent(confidence)}`, elements.intent, name]),
    ...transcripts.map((text) => [`“${text}”`, elements.text, text]),
  ];
  elements.alternatives.hidden = !choices.length;
  elements.alternatives.replaceChildren(...choices.map(([title, field, value], index) => {
    const button = createButton(` ${title}`, () => (field.value = value));
    button.prepend(createElement("kbd", "", String(index + 1)));
    return button;
  }));
}

// Returns the row's value field.
export function addValueRow(name = entityNames[0], value = "") {
  const options = [...new Set([...entityNames, name])].map((entity) => new Option(entity));
  const select = Object.assign(createElement("select", "", ...options), { value: name, ariaLabel: "Entity" });
  const input = Object.assign(createElement("input", ""), { value, ariaLabel: "Value", autocomplete: "off" });
  const removeButton = Object.assign(createButton("×", () => row.remove()), { ariaLabel: "Remove the value" });
  const row = createElement("div", "row", select, input, removeButton);
  elements.values.append(row);
  return input;
}

export function readCorrection() {
  const entities = new Map();
  for (const { children: [select, input] } of elements.values.children) {
    if (input.value.trim()) entities.set(select.value, [...(entities.get(select.value) ?? []), input.value.trim()]);
  }
  return { intent: elements.intent.value, text: elements.text.value, entities: Object.fromEntries(entities) };
}
