"""Figures from scores, labels and rank counts. Nothing here knows of graphs or of Spark."""
