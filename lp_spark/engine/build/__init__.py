"""From rows of ids to shards of numbered, sorted blocks."""
