"""The diagnosis in a log's own names, times and units."""
