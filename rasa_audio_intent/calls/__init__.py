"""Runs a live call, independently of its transport and its dialogue engine."""
