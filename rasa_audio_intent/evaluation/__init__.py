"""Measures intent accuracy and speech quality, and renders the reports."""
