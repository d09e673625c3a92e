"""One module for each way in which a sensor fails."""
