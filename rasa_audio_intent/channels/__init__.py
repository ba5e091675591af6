"""Rasa input channels for audio: HTTP uploads, WebSocket calls and telephony."""
