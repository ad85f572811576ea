"""What `meterbook check` and `meterbook init` say."""
