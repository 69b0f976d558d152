"""What moves, before a fixed camera or a moving one: arrays in, arrays out."""
