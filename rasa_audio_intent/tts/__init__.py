"""Synthesizes speech for the bank and for replies."""
