"""From each round's readings to alerts, for a node and for `watch`."""
