"""The kinds of input. registry.py lists them."""
