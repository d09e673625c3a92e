"""Sensor logs: tables → rounds → a model, verdicts and episodes."""
