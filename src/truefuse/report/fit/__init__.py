"""What `fit` prints and writes."""
