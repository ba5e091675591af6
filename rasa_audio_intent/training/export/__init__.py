"""Exports torch models to the formats that are served without torch."""
