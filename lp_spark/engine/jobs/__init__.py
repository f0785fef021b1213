"""The Spark jobs that turn a measure into a table: rankings and scored pairs."""
