"""The kinds of scorer that measures are built from. They run inside a task and know no Spark."""
