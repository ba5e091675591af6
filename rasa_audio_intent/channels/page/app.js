// Connects the talk page's controls to the call.
import { initializeToken, sendRequest } from "./api.js";
import { SAMPLE_RATE_HZ, AudioPlayer, computeLevelDb, encodePcm, openMicrophone } from "./audio.js";
import { Connection } from "./connection.js";
import { completeTurn, initializeConversation, showNote, showReply, showTurn } from "./conversation.js";
import { elements, ignoreRepeats, showError, withErrorDisplay } from "./dom.js";

const END_REASON_MESSAGES = {
  bot: "The bot hung up.",
  silence: "The call ended after a long silence.",
  time_limit: "The call reached its time limit.",
  shutdown: "The server is stopping.",
};

const connection = new Connection({
  onEvent: handleServerEvent, onAudio: (pcm) => player.enqueueAudio(pcm), onClose: handleClose,
});
const replayAudio = new Audio();
let context, player, closeMicrophone;
let isMuted = false;
let isPushToTalkActive = false;
let isCallerSpeaking = false;
let pendingTexts = []; // sent, but not yet echoed in a `turn` event
let pendingFileDurations = []; // in seconds, of the files that have no result yet

const isListening = () => Boolean(closeMicrophone) && elements["hands-free"].checked && !isMuted;

function renderControls() {
  const isHandsFree = elements["hands-free"].checked;
  elements.call.hidden = Boolean(closeMicrophone);
  elements.call.textContent = connection.isOpen ? "Use microphone" : "Start call";
  elements["hang-up"].hidden = !connection.isOpen;
  elements.mute.hidden = !closeMicrophone || !isHandsFree;
  elements.mute.ariaPressed = isMuted;
  elements.push.hidden = !closeMicrophone || isHandsFree;
  elements.push.ariaPressed = isPushToTalkActive;
  if (connection.isOpen) elements.reconnect.hidden = true;
  elements.status.textContent = !connection.isOpen ? "Not connected"
    : isCallerSpeaking || isPushToTalkActive ? "Hearing you…"
    : player.activeSources.size ? "Speaking…"
    : isListening() ? "Listening" : isMuted ? "Muted" : "Connected";
}

function sendMode() {
  connection.sendMessage({ type: "mode", hands_free: isListening() });
  renderControls();
}

function ensureConnected() {
  context ??= new AudioContext();
  player ??= new AudioPlayer(context, renderControls);
  context.resume();
  return connection.ensureOpen(context.sampleRate);
}

function handleServerEvent(event) {
  if (["speech_started", "turn", "ignored"].includes(event.type)) isCallerSpeaking = event.type === "speech_started";
  switch (event.type) {
    case "ready":
      if (event.hasExpired) showNote("The previous call has ended. This is a new call.");
      sendMode();
      break;
    case "turn":
      "seconds" in event ? removePendingFile(event) : pendingTexts.shift();
      event.sensitive ? showNote("A sensitive answer is not shown.") : showTurn(event);
      break;
    case "ignored":
      // An open microphone also picks up sounds that need no feedback.
      if (removePendingFile(event) || !isListening()) showNote("No speech was heard.");
      break;
    case "reply":
    case "notice":
      showReply(event);
      break;
    case "turn_done":
      completeTurn(event);
      break;
    case "clear":
      player.cancelPlayback();
      break;
    case "error":
      showError(event.error);
      break;
    case "ended":
      showNote(event.reason === "transfer"
        ? `The bot transferred the call to ${event.destination}.`
        : END_REASON_MESSAGES[event.reason] ?? "The call has ended.");
  }
  renderControls();
}

// Returns whether the event is the result of a file.
function removePendingFile({ seconds }) {
  const index = pendingFileDurations.findIndex((duration) => Math.abs(duration - seconds) < 0.01);
  return index >= 0 && pendingFileDurations.splice(index, 1).length > 0;
}

function handleClose({ isLost }) {
  closeMicrophone?.();
  closeMicrophone = undefined;
  isMuted = isPushToTalkActive = isCallerSpeaking = false;
  elements.level.value = elements.level.min;
  if (pendingTexts.length) {
    restoreText(pendingTexts.join(" "));
    showNote("The bot did not get your last message. It is back in the text field.");
  }
  pendingTexts = [];
  pendingFileDurations = [];
  if (isLost) showError("The connection was lost.");
  elements.reconnect.hidden = !isLost;
  renderControls();
}

function restoreText(text) {
  elements.text.value = `${text} ${elements.text.value}`.trim();
}

function handleMicrophoneFrame(samples) {
  const isSent = isPushToTalkActive || isListening();
  elements.level.value = isMuted ? elements.level.min : computeLevelDb(samples);
  // The bot must not hear a replayed turn as a new one.
  if (isSent) connection.sendMessage(encodePcm(replayAudio.paused ? samples : samples.fill(0)));
}

async function startCall() {
  elements.call.disabled = true;
  try {
    await ensureConnected();
    const close = await openMicrophone(context, handleMicrophoneFrame);
    connection.isOpen ? (closeMicrophone = close) : close();
    sendMode();
  } finally {
    elements.call.disabled = false;
  }
}

async function sendText(text) {
  await ensureConnected();
  pendingTexts.push(text);
  connection.sendMessage({ type: "text", text });
}

// The server decodes the file, because a browser supports fewer formats and cancels channels in opposite phase.
async function sendRecording(file) {
  const response = await sendRequest("decode", { method: "POST", body: file }).catch((error) => {
    throw new Error(`${file.name}: ${error.message}`);
  });
  const pcm = new Int16Array(await response.arrayBuffer());
  await ensureConnected();
  pendingFileDurations.push(pcm.length / SAMPLE_RATE_HZ);
  connection.sendMessage({ type: "hold", sample_rate: SAMPLE_RATE_HZ });
  for (let offset = 0; offset < pcm.length; offset += SAMPLE_RATE_HZ) {
    connection.sendMessage(pcm.subarray(offset, offset + SAMPLE_RATE_HZ));
  }
  connection.sendMessage({ type: "release" });
}

function setPushToTalk(isPressed) {
  if (isPressed === isPushToTalkActive) return;
  isPushToTalkActive = isPressed;
  connection.sendMessage({ type: isPressed ? "hold" : "release" });
  renderControls();
}

function setMuted(value) {
  isMuted = value;
  sendMode();
}

function replayTurn(url) {
  replayAudio.src = url;
  return replayAudio.play();
}

elements.call.onclick = ignoreRepeats(withErrorDisplay(startCall));
elements.reconnect.onclick = withErrorDisplay(ensureConnected);
elements["hang-up"].onclick = ignoreRepeats(() => {
  player.cancelPlayback();
  connection.sendMessage({ type: "stop" });
});
elements.mute.onclick = ignoreRepeats(() => setMuted(!isMuted));
elements["hands-free"].onchange = () => setMuted(false);
elements.push.onpointerdown = (event) => {
  elements.push.setPointerCapture(event.pointerId);
  setPushToTalk(true);
};
elements.push.onpointerup = elements.push.onpointercancel = elements.push.onblur = () => setPushToTalk(false);
elements.push.onkeydown = elements.push.onkeyup = ({ key, type }) => {
  if (key === " " || key === "Enter") setPushToTalk(type === "keydown");
};
elements.compose.onsubmit = (event) => {
  event.preventDefault();
  const text = elements.text.value.trim();
  // The field is cleared before the connection opens, so that a second submit has nothing to send.
  elements.compose.reset();
  if (!text) return;
  withErrorDisplay(() => sendText(text).catch((error) => {
    restoreText(text);
    throw error;
  }))();
};
elements.choose.onclick = () => elements.file.click();
elements.file.onchange = withErrorDisplay(() =>
  sendRecording(elements.file.files[0]).finally(() => (elements.file.value = "")));
document.ondragover = document.ondragleave = (event) => {
  event.preventDefault();
  document.body.classList.toggle("dropping", event.type === "dragover");
};
document.ondrop = (event) => {
  event.preventDefault();
  document.body.classList.remove("dropping");
  const [file] = event.dataTransfer.files;
  if (file) withErrorDisplay(sendRecording)(file);
};

initializeToken(ensureConnected);
initializeConversation(
  { onReplyButtonClick: withErrorDisplay(sendText), onReplayClick: withErrorDisplay(replayTurn) },
  connection.isResumable,
);
withErrorDisplay(connection.isResumable ? ensureConnected : () => sendRequest("auth"))();
