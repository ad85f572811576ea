"""Bills reduced on Spark, by the SQL that DuckDB would run."""
