"""The public Graph and functions."""
