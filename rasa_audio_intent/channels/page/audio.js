// Microphone capture and playback.
export const SAMPLE_RATE_HZ = 16000;
const FALLBACK_ADVICE = "Try again, or type or send a recording instead.";

let workletFailureCount = 0;

export function encodePcm(samples) {
  return Int16Array.from(samples, (sample) => 32767 * Math.max(-1, Math.min(1, sample)));
}

export function computeLevelDb(samples) {
  const power = samples.reduce((sum, sample) => sum + sample * sample, 0) / samples.length;
  return 10 * Math.log10(power + 1e-10);
}

// Passes each captured frame to `onSamples`. Returns a function that closes the microphone.
export async function openMicrophone(context, onSamples) {
  if (!navigator.mediaDevices) throw new Error("Browsers allow a microphone only on https:// pages and on localhost.");
  // A browser remembers a failed module by its URL, so each retry needs another query string.
  await context.audioWorklet.addModule(new URL(`capture.js?${workletFailureCount}`, import.meta.url)).catch(() => {
    workletFailureCount += 1;
    throw new Error(`The microphone's audio worklet can't be loaded. ${FALLBACK_ADVICE}`);
  });
  const audio = { channelCount: 1, echoCancellation: true, noiseSuppression: false };
  const stream = await navigator.mediaDevices.getUserMedia({ audio }).catch((error) => {
    throw new Error(`The microphone can't be used (${error.message}). ${FALLBACK_ADVICE}`);
  });
  const source = context.createMediaStreamSource(stream);
  const capture = new AudioWorkletNode(context, "capture", { numberOfOutputs: 0, channelCount: 1, channelCountMode: "explicit" });
  capture.port.onmessage = ({ data }) => onSamples(data);
  source.connect(capture);
  return () => {
    capture.port.onmessage = null;
    source.disconnect();
    stream.getTracks().forEach((track) => track.stop());
  };
}

export class AudioPlayer {
  activeSources = new Set();
  playbackEndTime = 0;

  constructor(context, onChange) {
    this.context = context;
    this.onChange = onChange;
  }

  enqueueAudio(pcm) {
    const samples = Float32Array.from(new Int16Array(pcm), (sample) => sample / 32768);
    const buffer = new AudioBuffer({ length: samples.length, sampleRate: SAMPLE_RATE_HZ });
    buffer.copyToChannel(samples, 0);
    const source = new AudioBufferSourceNode(this.context, { buffer });
    source.connect(this.context.destination);
    source.onended = () => {
      this.activeSources.delete(source);
      this.onChange();
    };
    const startTime = Math.max(this.playbackEndTime, this.context.currentTime);
    source.start(startTime);
    this.playbackEndTime = startTime + buffer.duration;
    this.activeSources.add(source);
    this.onChange();
  }

  cancelPlayback() {
    this.activeSources.forEach((source) => source.stop());
    this.playbackEndTime = 0;
  }
}
