"""Per-frame image operations: arrays in, arrays out."""
