"""The learned model: features, training sets, the MLlib pipeline, and saving."""
