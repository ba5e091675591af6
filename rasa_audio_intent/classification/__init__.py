"""Builds the example bank, and predicts intents with it."""
