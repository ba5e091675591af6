// The review page's list, its actions and its keyboard shortcuts. The server filters, sorts and pages the turns.
import { initializeToken, sendRequest } from "./api.js";
import { createElement, elements, formatLabel, ignoreRepeats, withErrorDisplay } from "./dom.js";
import { addValueRow, formatTime, readCorrection, renderBadges, setLabelChoices, showTurn } from "./review_editor.js";

const PAGE_SIZE = 50;

let turns = [];
let offset = 0;
let totalCount = 0;
let selectedIndex = -1;
let editedTurnId; // undefined while a turn is loading or being saved, so that no action applies to another turn
let isDeleteArmed = false;
// A response is discarded if a later request of its type has started.
let listRequestCount = 0;
let turnRequestCount = 0;

function sendReviewRequest(path, options, parameters = {}) {
  const query = new URLSearchParams({ store: elements["store-filter"].value || 0, ...parameters });
  return sendRequest(`review/${path}?${query}`, options);
}

const fetchJson = async (...args) => (await sendReviewRequest(...args)).json();

async function loadPage() {
  const choices = await fetchJson("choices");
  setLabelChoices(choices);
  for (const [name, values] of Object.entries(choices.filters)) {
    const select = elements[`${name}-filter`];
    const options = values.map((value) => new Option(name === "doubt" ? formatLabel(value) : value, value));
    select.replaceChildren(select.options[0], ...options);
  }
  if (!elements["store-filter"].length) {
    elements["store-filter"].append(...choices.stores.map((directory, index) => new Option(directory, index)));
  }
  elements["store-filter"].hidden = choices.stores.length < 2;
  elements.filters.hidden = elements.workspace.hidden = false;
  elements.turns.focus();
  await loadTurns(0);
}

// Selects the turn `preferredId` if the page has it, and otherwise the one at `index`.
async function loadTurns(newOffset, { index = 0, preferredId, shouldPlay = false } = {}) {
  const requestNumber = ++listRequestCount;
  const filters = Object.fromEntries(new FormData(elements.filters));
  const page = await fetchJson("turns", {}, { ...filters, offset: newOffset, limit: PAGE_SIZE });
  if (requestNumber !== listRequestCount) return;
  if (!page.turns.length && newOffset > 0) return loadTurns(newOffset - PAGE_SIZE, { index: PAGE_SIZE, shouldPlay });
  [turns, totalCount, offset] = [page.turns, page.total, newOffset];
  renderList();
  const preferredIndex = turns.findIndex(({ id }) => id === preferredId);
  await selectTurn(preferredIndex >= 0 ? preferredIndex : Math.min(index, turns.length - 1), shouldPlay);
}

function renderList() {
  elements.turns.replaceChildren(...turns.map((turn, index) => {
    const item = createElement("li", "",
      createElement("p", "transcript", turn.text || "No transcript"),
      createElement("p", "metadata", ...renderBadges(turn), createElement("time", "", formatTime(turn.captured_at))));
    const onclick = withErrorDisplay(() => selectTurn(index, true));
    return Object.assign(item, { id: `turn-${turn.id}`, role: "option", onclick });
  }));
  const [first, last, total] = [offset + 1, offset + turns.length, totalCount].map((count) => count.toLocaleString("en"));
  elements.range.textContent = totalCount ? `${first}–${last} of ${total}` : "No turns match";
  elements["previous-page"].disabled = offset === 0;
  elements["next-page"].disabled = offset + turns.length >= totalCount;
}

async function selectTurn(index, shouldPlay) {
  const requestNumber = ++turnRequestCount;
  selectedIndex = index;
  setEditedTurn(undefined);
  elements.player.pause();
  [...elements.turns.children].forEach((item, itemIndex) => (item.ariaSelected = itemIndex === index));
  if (index < 0) return void (elements.editor.hidden = true);
  const item = elements.turns.children[index];
  item.scrollIntoView({ block: "nearest" });
  elements.turns.setAttribute("aria-activedescendant", item.id);
  const path = `turns/${turns[index].id}`;
  const audioPromise = sendReviewRequest(`${path}/audio`).then((response) => response.blob());
  const [turn, audioBlob] = await Promise.all([fetchJson(path), audioPromise]);
  if (requestNumber !== turnRequestCount) return;
  showTurn(turn, audioBlob);
  elements.editor.hidden = false;
  setEditedTurn(turn.id);
  if (shouldPlay) playAudio();
}

function setEditedTurn(turnId) {
  editedTurnId = turnId;
  elements.editor.ariaBusy = !turnId;
  setDeleteArmed(false);
}

function setDeleteArmed(isArmed) {
  isDeleteArmed = isArmed;
  elements.delete.textContent = isArmed ? "Confirm delete" : "Delete";
}

function playAudio() {
  elements.player.currentTime = 0;
  // The promise rejects if another turn is selected before playback starts.
  elements.player.play().catch(() => {});
}

function moveSelection(step) {
  const index = selectedIndex + step;
  if (index >= 0 && index < turns.length) return selectTurn(index, true);
  if (offset + index < 0 || offset + index >= totalCount) return;
  return loadTurns(offset + step * PAGE_SIZE, { index: step > 0 ? 0 : PAGE_SIZE, shouldPlay: true });
}

// Runs `action`, which returns a status message, on the edited turn. Then selects the next turn.
async function applyAction(action) {
  const turnId = editedTurnId;
  if (!turnId) return;
  const requestNumber = turnRequestCount;
  const nextSelection = { index: selectedIndex, preferredId: turns[selectedIndex + 1]?.id, shouldPlay: true };
  setEditedTurn(undefined);
  elements.status.textContent = "";
  try {
    elements.status.textContent = await action(turnId);
  } catch (error) {
    if (requestNumber === turnRequestCount) setEditedTurn(turnId);
    throw error;
  }
  elements.turns.focus({ preventScroll: true });
  if (requestNumber !== turnRequestCount) nextSelection.preferredId = turns[selectedIndex]?.id;
  await loadTurns(offset, nextSelection);
}

const exportTurn = (destination) => elements.editor.reportValidity() && applyAction(async (turnId) => {
  const body = JSON.stringify({ ...readCorrection(), destination });
  return (await fetchJson(`turns/${turnId}`, { method: "POST", body })).message;
});

const deleteTurn = () => (!isDeleteArmed ? setDeleteArmed(Boolean(editedTurnId)) : applyAction(async (turnId) => {
  await sendReviewRequest(`turns/${turnId}`, { method: "DELETE" });
  return "The turn is deleted.";
}));

const SHORTCUTS = new Map(Object.entries({
  j: () => moveSelection(1),
  k: () => moveSelection(-1),
  p: playAudio,
  i: () => elements.intent.focus(),
  e: () => (elements.text.focus(), elements.text.select()),
  v: () => (elements.values.querySelector("input") ?? elements["add-value"]).focus(),
  r: () => exportTurn("recordings"),
  t: () => exportTurn("tests"),
  d: deleteTurn,
  "/": () => elements.search.focus(),
  ...Object.fromEntries([..."123456789"].map((key) => [key, () => elements.alternatives.children[key - 1]?.click()])),
}));
const LIST_KEY_ALIASES = { arrowdown: "j", arrowup: "k", " ": "p" };

document.onkeydown = (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || elements.workspace.hidden) return;
  let key = event.key.toLowerCase();
  if (event.target === elements.turns) key = LIST_KEY_ALIASES[key] ?? key;
  if (key === "escape") {
    event.preventDefault();
    setDeleteArmed(false);
    elements.turns.focus();
  } else if (SHORTCUTS.has(key) && !event.target.matches("input, select")) {
    event.preventDefault();
    // A held key may move through the list, but must not export or delete turn after turn.
    if (!event.repeat || "jk".includes(key)) withErrorDisplay(SHORTCUTS.get(key))();
  }
};
elements.filters.oninput = withErrorDisplay(({ target }) => (target.name === "store" ? loadPage() : loadTurns(0)));
elements.filters.onsubmit = (event) => {
  event.preventDefault();
  elements.turns.focus();
};
elements.editor.onsubmit = (event) => {
  event.preventDefault();
  withErrorDisplay(exportTurn)("recordings");
};
// Otherwise the second click of a double click would export the next turn.
elements["add-recording"].onclick = (event) => event.detail < 2;
elements["add-test"].onclick = ignoreRepeats(withErrorDisplay(() => exportTurn("tests")));
elements.delete.onclick = withErrorDisplay(deleteTurn);
elements["add-value"].onclick = () => addValueRow().focus();
elements["previous-page"].onclick = withErrorDisplay(() => loadTurns(Math.max(0, offset - PAGE_SIZE)));
elements["next-page"].onclick = withErrorDisplay(() => loadTurns(offset + PAGE_SIZE));

initializeToken(loadPage);
withErrorDisplay(loadPage)();
