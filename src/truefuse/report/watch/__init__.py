"""What `watch` and `status` print and send."""
