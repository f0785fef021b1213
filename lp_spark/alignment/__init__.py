"""Matching the accounts of two networks, from a few known anchors and from shared attributes."""
