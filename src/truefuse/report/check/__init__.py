"""What `check` and `note` print and write."""
