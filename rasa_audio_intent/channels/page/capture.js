// Runs on the audio thread, and posts the microphone's samples in frames of about 20 ms.
registerProcessor("capture", class extends AudioWorkletProcessor {
  frame = new Float32Array(128 * Math.round(sampleRate * 0.02 / 128));
  writeOffset = 0;

  process([[samples]]) {
    if (!samples) return true;
    this.frame.set(samples, this.writeOffset);
    this.writeOffset += samples.length;
    if (this.writeOffset === this.frame.length) {
      this.port.postMessage(this.frame);
      this.writeOffset = 0;
    }
    return true;
  }
});
