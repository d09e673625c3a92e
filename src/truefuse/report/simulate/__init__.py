"""What `simulate` prints and writes for one scenario."""
