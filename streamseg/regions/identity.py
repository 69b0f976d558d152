"""Hands out region ids, and takes them back."""

import numpy as np

ID_COUNT = 65536  # 0 is never a region
_LIVE = np.iinfo(np.int64).max


class IdPool:
    """Gives unused ids first, then always the one that has been retired longest.

    `ledger` (ID_COUNT int64 zeros at first) holds the whole state. Given the ledger of a pool
    that died, the new pool retires the ids that were live and carries on.
    """

    def __init__(self, ledger: np.ndarray | None = None) -> None:
        self._retired_at = np.zeros(ID_COUNT, np.int64) if ledger is None else ledger
        self._clock = int(self._retired_at[self._retired_at != _LIVE].max())
        self.retire_all()

    def take(self) -> int:
        region_id = 1 + int(self._retired_at[1:].argmin())
        if self._retired_at[region_id] == _LIVE:
            raise OverflowError("every region id is in use")
        self._retired_at[region_id] = _LIVE
        return region_id

    def take_back(self, region_id: int) -> None:
        """One that was retired a moment ago, and so has not been given again."""
        self._retired_at[region_id] = _LIVE

    def retire(self, region_id: int) -> None:
        self._clock += 1
        self._retired_at[region_id] = self._clock

    def retire_all(self) -> None:
        for region_id in np.flatnonzero(self._retired_at == _LIVE):
            self.retire(int(region_id))


def match_greedily(shared: np.ndarray) -> dict[int, int]:
    """Pair rows with columns one to one, the largest entry first. Uses `shared` up."""
    matches = {}
    while shared.any():
        row, column = np.unravel_index(shared.argmax(), shared.shape)
        matches[int(row)] = int(column)
        shared[row], shared[:, column] = 0, 0
    return matches
