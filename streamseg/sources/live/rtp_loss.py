"""Marks H.265 packets from which RTP lost a part. Their decoder would not notice."""

import logging
from collections.abc import Iterator

import av
import av.logging


def with_losses_marked(packets: Iterator[av.Packet]) -> Iterator[av.Packet]:
    """FFmpeg tells of a gap in the sequence numbers only in its log."""
    if av.logging.get_level() is None:  # PyAV's default; the rest of the log stays as silent
        logging.getLogger("libav").addHandler(logging.NullHandler())
        logging.getLogger("libav").propagate = False
    av.logging.set_level(max(av.logging.get_level() or 0, av.logging.WARNING))
    av.logging.set_skip_repeated(False)
    while True:
        with av.logging.Capture() as lines:
            packet = next(packets, None)
        if packet is None:
            return
        if any(text.startswith("RTP: missed") for _, _, text in lines):
            packet.is_corrupt = True
        yield packet
