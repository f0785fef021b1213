"""Scoring inside one task, on the matrices that it holds."""
