"""The built-in nodes: settings, state and calls into the library."""
