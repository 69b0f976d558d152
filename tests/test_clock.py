"""Media time, from timestamps with every kind of fault."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamseg import StreamsegError
from streamseg.sources.clock import Clock, timed


def times(stamps, period=1.0):
    return [time for _, time in timed(stamps, Clock(period), lambda stamp: stamp)]


@pytest.mark.parametrize(
    "stamps",
    [
        [7, 8, 9, 10, 11, 12],
        [None] * 6,
        [None, 8, None, 10, 11, None],
        [5] * 6,
        [7, 8, 9, 0, 1, 2],
        [7, 8, 9000, 10, 11, 12],
        [7, 9000, 9001, 10, 11, 12],
        [7, 8, -9000, 10, 11, 12],
        [9000, 8, 9, 10, 11, 12],
    ],
)
def test_faulty_stamps_of_steady_frames_give_steady_times(stamps):
    assert times(stamps) == [0, 1, 2, 3, 4, 5]


def test_stamps_in_decoding_order_do_not_stretch_time():
    stamps = [0, *(start + n for start in range(0, 400, 4) for n in (4, 2, 1, 3))]
    assert times(stamps)[-1] == pytest.approx(400, abs=3)


@given(st.lists(st.floats(0.001, 1e4), max_size=30))
def test_honest_stamps_are_kept_whatever_their_gaps(steps):
    stamps = np.cumsum([0, *steps]).tolist()
    assert times([100 + stamp for stamp in stamps], 0.04) == pytest.approx(stamps)


@given(st.lists(st.none() | st.floats(-1e6, 1e6), min_size=1, max_size=30))
def test_time_always_rises_from_zero(stamps):
    found = np.round(times(stamps, 0.04), 6)
    assert len(found) == len(stamps) and found[0] == 0 and (np.diff(found) > 0).all()


def test_a_backup_clock_bridges_strays_and_jumps_without_reading_ahead():
    clock = Clock(0.5, slack=1)
    stamps = [0, 1, 9000, 3, 4, 7000, 7001, 7002, 7002]
    assert [clock.tick(stamp, 50 + n) for n, stamp in enumerate(stamps)] == list(range(9))


def test_frames_that_were_read_ahead_come_before_a_fault():
    def frames():
        yield from (0, 1, 9, 10)
        raise StreamsegError("cut short")

    seen = []
    with pytest.raises(StreamsegError, match="cut short"):
        seen.extend(time for _, time in timed(frames(), Clock(1), float))
    assert seen == [0, 1, 9, 10]
