"""Walks of every length inside one matrix: exact sums, pushes and random walkers."""
