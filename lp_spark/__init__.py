"""Link prediction on Apache Spark."""
