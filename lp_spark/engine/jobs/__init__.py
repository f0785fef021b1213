"""What the library calls. A job runs with the whole graph in each task, or shard by shard."""
