"""The one place that reads tables: text, JSON Lines, Parquet and Excel, as people save them."""

from truefuse.readings.tables.small import read_table

__all__ = ["read_table"]
