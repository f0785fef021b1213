"""Jobs whose tasks each hold the whole graph: one that fits the budget, usually in one shard."""
