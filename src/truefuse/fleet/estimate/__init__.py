"""A log's coefficients and their intervals."""
