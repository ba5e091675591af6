"""Transcribes a clip, with decoding biased toward the vocabulary of the training data."""
