"""Converts the bot's replies to the sentences that a synthesizer speaks."""
