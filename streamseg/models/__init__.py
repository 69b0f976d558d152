"""Pretrained models on PyTorch. Only `detector`, `sam` and `loading` import it."""
