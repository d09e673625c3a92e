"""The diagnosis in the names and times of a fleet: findings, alerts and `watch`."""
