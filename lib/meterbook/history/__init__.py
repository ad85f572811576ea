"""The history folder that `meterbook collect` keeps, and how reports read it."""
