"""Every file, bucket and service that the parameters name, as exports."""
