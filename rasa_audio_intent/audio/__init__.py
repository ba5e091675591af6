"""The audio clip, and the processing of waveforms before they reach a model."""
