"""Protocols that judge measures on held-out links, and the report."""
