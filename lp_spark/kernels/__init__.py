"""Arrays in, arrays out. Nothing here knows of Spark, or of how a graph is stored."""
