// DOM helpers for both pages. Content from the caller or the bot is inserted as text nodes, never as HTML.
export const elements = Object.fromEntries([...document.querySelectorAll("[id]")].map((node) => [node.id, node]));

// Falsy children are omitted.
export function createElement(tag, className, ...children) {
  const element = Object.assign(document.createElement(tag), { className });
  element.append(...children.filter(Boolean));
  return element;
}

export function createButton(title, onClick, className = "") {
  return Object.assign(createElement("button", className, title), { type: "button", onclick: ignoreRepeats(onClick) });
}

// Wraps a click handler so that a double click calls it once.
export function ignoreRepeats(onClick) {
  return (event) => void (event.detail > 1 || onClick(event));
}

export function showError(message) {
  elements.error.textContent = message ?? "";
  elements.error.hidden = !message;
}

export const withErrorDisplay = (action) => async (...args) => {
  showError(null);
  try {
    await action(...args);
  } catch (error) {
    showError(error.message);
  }
};

export const formatPercent = (fraction) => `${Math.round(100 * fraction)}%`;
export const formatLabel = (name) => name.replaceAll("_", " ");
export const formatValue = (value) => (typeof value === "object" ? JSON.stringify(value) : String(value));
