"""Where a thing is heading. Places are in pixels of the reduced frame."""

import numpy as np

from streamseg.objects.blobs import centre_of, gaps
from streamseg.objects.parameters import THINGS
from streamseg.objects.trail import Patch
from streamseg.vision.averaging import blend


class Course:
    """`centre` and `size` are those of the whole thing, and `patch` what last showed of it."""

    def __init__(self, patch: Patch, time: float) -> None:
        self.velocity, self.frames = np.zeros(2), 1
        self.origin, self.began = patch.box, time
        self.was_part = False  # a large one, of another thing
        self.renew(patch, time)

    def renew(self, patch: Patch, time: float) -> None:
        """This is the whole thing, whatever it was taken for."""
        self.patch, self.time, self.area = patch, time, float(patch.mask.sum())
        self.centre, self.size = centre_of(patch.box), patch.box[2:]
        self.whole = self.size  # when it last was in one piece

    def box_at(self, time: float) -> np.ndarray:
        return np.append(self.centre + self._way(time) - self.size / 2, self.size)

    def patch_at(self, time: float) -> Patch:
        return Patch(self.patch.box + np.append(self._way(time), (0, 0)), self.patch.mask)

    def holds(self, box: np.ndarray, time: float) -> bool:
        return bool((gaps(self.box_at(time), box) < -box[2:] / 2).all())

    def see(self, patch: Patch, time: float, main_area: float = np.inf) -> None:
        """It shows alone. `main_area` is that of its main blob, if it has several."""
        seconds, self.patch = time - self.time, patch
        # A side that leaps is a part that has come or gone; the other side tells the way.
        grown = patch.box[2:] - self.size
        surprise = centre_of(patch.box) - self.centre - self._way(time)
        surprise = np.sign(surprise) * (np.abs(surprise) - np.abs(grown) / 2 * THINGS.leap).clip(0)
        self._steer(self._way(time) + surprise, seconds)
        self.size = blend(self.size, patch.box[2:], seconds, THINGS.size_seconds)
        self.area = blend(self.area, float(patch.mask.sum()), seconds, THINGS.size_seconds)
        self.centre, self.time = centre_of(patch.box), time
        if main_area > THINGS.in_one_piece * patch.mask.sum():
            self.whole = self.size

    def move(self, centre: np.ndarray, time: float) -> None:
        """It is in a group, so its size cannot be told."""
        way = centre - self.centre
        self._steer(way, time - self.time)
        self.patch = Patch(self.patch.box + np.append(way, (0, 0)), self.patch.mask)
        self.centre, self.time = centre, time

    def _steer(self, way: np.ndarray, seconds: float) -> None:
        if seconds > 0:
            memory = min(THINGS.velocity_seconds, (self.time - self.began) / 2 + 1e-6)
            self.velocity = blend(self.velocity, way / seconds, seconds, memory)
            self.frames += 1

    def _way(self, time: float) -> np.ndarray:
        return self.velocity * (time - self.time)
