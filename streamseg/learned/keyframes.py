"""Picks the frames that the network sees. Flow carries its features through the others."""

from streamseg.arrays import Floats, Image
from streamseg.vision.motion import calmed, colour_signature, may_be_cut


class KeyframePicker:
    """Follows a stream of frames of one size."""

    def __init__(self, interval: float) -> None:
        self._interval = interval  # seconds
        self._signature: Floats | None = None
        self._time = self._key_time = 0.0

    def is_key(self, lab: Image, time: float) -> bool:
        """True for every frame that could start a scene, since nothing is carried into those."""
        signature = colour_signature(calmed(lab))
        is_key = (
            self._signature is None
            or not self._time < time < self._key_time + self._interval
            or may_be_cut(signature, self._signature)
        )
        self._signature, self._time = signature, time
        if is_key:
            self._key_time = time
        return is_key
