"""Real-time video segmentation with ids that last from frame to frame."""

import lazy_loader

# The public names are listed in __init__.pyi, and imported when they are first used.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
