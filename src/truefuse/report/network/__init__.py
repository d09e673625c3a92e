"""What `network run` and `network status` print."""
