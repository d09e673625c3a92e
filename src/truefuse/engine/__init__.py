"""Runs a method: on one node, on a recorded stream, or on packs of simulated runs."""
