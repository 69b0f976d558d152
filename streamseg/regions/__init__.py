"""From superpixels to regions with lasting ids: arrays in, arrays out."""
