"""Where a robot could drive: arrays in, arrays out."""
