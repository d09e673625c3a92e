"""The public description of how to read a log. The reading itself is in `readings`."""
