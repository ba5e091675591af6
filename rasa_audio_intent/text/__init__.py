"""Holds examples and converts between written and spoken text."""
