"""Stores spoken turns for review, and exports the corrected ones to manifests."""
