"""What `arena` prints and writes."""
