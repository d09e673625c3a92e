"""Sensors' names among several quantities. A node imports this, so it stays light."""


def channel(sensor: str, quantity: str) -> str:
    """A sensor's name among those of all quantities. A sole quantity is called `""`."""
    return f"{sensor}/{quantity}" if quantity else sensor
