"""Following objects pixel by pixel: arrays in, arrays out."""
