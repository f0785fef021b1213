"""Protocols that evaluate measures on held-out links, and the report."""
