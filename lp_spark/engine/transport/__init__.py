"""How arrays travel between tasks: as blocks, in the typed rows of a DataFrame."""
