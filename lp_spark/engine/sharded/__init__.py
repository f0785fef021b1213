"""Jobs whose tasks hold one shard at a time, so that only frontiers and results move."""
