"""The model's walk shard by shard: the same steps and features, with messages between them."""
