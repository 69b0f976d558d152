"""Sources that do not wait: cameras, streams, and files played like them."""
