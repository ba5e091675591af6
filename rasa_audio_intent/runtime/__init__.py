"""Caches, downloads and runs models."""
