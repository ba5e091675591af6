"""Builds corpora, trains networks and exports them."""
