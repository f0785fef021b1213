"""The command line: options and config, and one module per job."""
