"""The columns of results, whichever way a job ran."""
