"""The kinds of input. sources/registry.py lists them."""
