"""The mathematics: each measure is a few lines over one of the engine's scorers."""
