"""Cameras in, fresh results out."""
