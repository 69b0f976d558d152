"""Ways out: every writer, and the overlay."""
