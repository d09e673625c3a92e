"""Errors, files and formulas: what every other part needs."""
