"""Spoken end-to-end tests: scripted conversations that run through the call loop."""
