"""The same jobs done with other tools. Each reads the same input and writes Parquet."""
