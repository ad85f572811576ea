"""Warehouses, Airflow, object storage and Spark."""
