"""Inputs that are services and not files: warehouses, and Airflow's database and API."""
