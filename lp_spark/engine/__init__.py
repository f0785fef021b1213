"""How work is spread: shards, the block join, message passing, scorers and their reductions."""
