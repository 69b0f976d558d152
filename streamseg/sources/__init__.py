"""Ways in: files, images, bags and cameras, all brought to one working picture."""
