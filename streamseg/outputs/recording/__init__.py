"""Outputs in parts: their names, when one ends, and which are kept."""
