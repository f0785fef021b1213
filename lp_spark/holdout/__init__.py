"""Holding links out of a graph, so that nothing that is left gives them away."""
