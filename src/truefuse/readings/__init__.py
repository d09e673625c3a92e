"""Any source → readings by time and sensor."""
