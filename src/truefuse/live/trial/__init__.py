"""Trying a whole network on one machine."""
