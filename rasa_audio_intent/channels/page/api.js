// The token, and the HTTP requests that carry it.
import { elements, withErrorDisplay } from "./dom.js";

export const UNREACHABLE_MESSAGE = "The server can't be reached.";

export const getToken = () => elements.token.value.trim();

// The token is in the URL fragment, which browsers never send to a server. It is removed from the address bar.
function readFragmentToken() {
  // A plus sign is literal here, as in a base64 token.
  const token = new URLSearchParams(location.hash.slice(1).replaceAll("+", "%2B")).get("token");
  history.replaceState(null, "", location.pathname + location.search);
  if (token !== null) elements.token.value = token;
  return token !== null;
}

// Loads the initial token, and calls `onChange` whenever the user supplies another one.
export function initializeToken(onChange) {
  elements.token.value = sessionStorage.getItem("token") ?? "";
  readFragmentToken();
  window.onhashchange = () => readFragmentToken() && withErrorDisplay(onChange)();
  elements["token-form"].onsubmit = (event) => {
    event.preventDefault();
    withErrorDisplay(onChange)();
  };
}

// Returns a successful response, or throws the server's error message. Status 401 shows the token form.
export async function sendRequest(path, options = {}) {
  const token = getToken();
  // A header value is a byte string.
  const headers = { Authorization: `Bearer ${String.fromCharCode(...new TextEncoder().encode(token))}` };
  const response = await fetch(path, { ...options, headers }).catch(() => {
    throw new Error(UNREACHABLE_MESSAGE);
  });
  elements["token-form"].hidden = response.status !== 401;
  if (response.status === 401) {
    elements.token.select();
    elements.token.focus();
    throw new Error(`${token ? "The token is wrong" : "This page needs a token"}. Enter the one in credentials.yml.`);
  }
  if (!response.ok) {
    const body = await response.json().catch(() => ({}));
    throw new Error(body.error ?? `The server answered with status ${response.status}.`);
  }
  sessionStorage.setItem("token", token);
  return response;
}
