"""The order of frames, from their names."""

import re
from collections import defaultdict
from collections.abc import Collection
from fractions import Fraction
from itertools import pairwise

from natsort import natsorted, ns

from streamseg.base.errors import StreamsegError

_DOTTED = re.compile(r"(\d+)\.(\d+)(?!\.?\d)")


def in_order(names: Collection[str], what: object) -> list[str]:
    """Natural order, in which the digits after a dot may be a counter or a decimal fraction."""
    tails: dict[tuple[str, str], set[str]] = defaultdict(set)
    for name in names:
        for number in _DOTTED.finditer(name):
            tails[name[: number.start()], number[1]].add(number[2])
    longest = max((len(tail) for group in tails.values() for tail in group), default=0)

    def padded(name: str) -> str:
        return _DOTTED.sub(lambda number: f"{number[1]}.{number[2].ljust(longest, '0')}", name)

    counted = natsorted(names, alg=ns.IGNORECASE)
    timed = natsorted(counted, key=padded, alg=ns.IGNORECASE)
    if counted == timed:
        return counted
    uneven = {key: group for key, group in tails.items() if len(set(map(len, group))) > 1}
    are_fractions = _are_fractions(uneven)
    if are_fractions is None:
        first, second = next(pair for pair in zip(counted, timed, strict=True) if len({*pair}) > 1)
        raise StreamsegError(
            f"in {what}, either {first} or {second} could come first; "
            "give the names the same number of digits after the dot"
        )
    return timed if are_fractions else counted


def _are_fractions(groups: dict[tuple[str, str], set[str]]) -> bool | None:
    tails = [tail for group in groups.values() for tail in group if len(tail) > 1]
    longest = max(map(len, tails), default=0)
    if any(tail.endswith("0") for tail in tails):  # no float prints so
        return False
    if any(tail.startswith("0") for tail in tails) or longest > 9:  # no counter does
        return True
    if all(len(whole) in (9, 10) for _, whole in groups):  # Unix time
        return longest <= 7  # all that a float holds of it; more are nanoseconds, not padded
    as_counts = all(_is_steady([Fraction(t) for t in group]) for group in groups.values())
    as_times = all(_is_steady([Fraction(f"0.{t}") for t in group]) for group in groups.values())
    return None if as_counts == as_times else as_times


def _is_steady(numbers: list[Fraction]) -> bool:
    """Whether they rise in equal steps, give or take their rounding."""
    steps = [after - before for before, after in pairwise(sorted(numbers))]
    return max(steps) <= min(steps) * Fraction(3, 2)
