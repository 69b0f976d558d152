"""Many videos, each with outputs of its own."""
