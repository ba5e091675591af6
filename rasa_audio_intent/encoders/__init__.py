"""Computes and compares embeddings."""
