"""One module per suite, each with a function `run(bench)`."""
