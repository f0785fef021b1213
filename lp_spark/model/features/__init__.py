"""The features and candidates of a pair, from one bounded walk per source."""
