"""Pretrained models on PyTorch. `hub` and `outliner` do not import it."""
