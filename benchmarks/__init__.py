"""Measurements of truefuse and its peers; run them with `python -m benchmarks`."""
