"""Sockets for other programs: publishing, subscribing, commands and metrics."""
