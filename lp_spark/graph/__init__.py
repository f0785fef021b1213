"""What a graph is: relations, ids, cleaning and views. Nothing here knows how work is spread."""
