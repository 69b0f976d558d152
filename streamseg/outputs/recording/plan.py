"""What --split, --keep, --only-things and --append ask for."""

import math
import re
from dataclasses import dataclass
from typing import Any, NamedTuple

from streamseg.base.errors import StreamsegError

# There is no "m": whoever meant months or megabytes by it would lose their recordings.
_SECONDS = {"s": 1, "sec": 1, "second": 1, "min": 60, "minute": 60, "h": 3600, "hour": 3600}
_SECONDS |= {"d": 86400, "day": 86400, "w": 604800, "week": 604800}
_BYTES = {f"{prefix}b": 1000**power for power, prefix in enumerate("kmgt", 1)}
_BYTES |= {f"{prefix}ib": 1024**power for power, prefix in enumerate("kmgt", 1)}
_AMOUNT = re.compile(r"\s*(\d{1,12}(?:\.\d+)?)\s*([a-z]+?)?(?:(?<=[a-z]{3})s)?\s*")
_LONGEST_MARGIN = 600  # seconds


class Limit(NamedTuple):
    seconds: float = math.inf
    size: float = math.inf  # bytes


@dataclass(frozen=True)
class Plan:
    split: Limit
    keep: Limit
    margin: float | None  # seconds before and after things; None records all the time
    append: bool

    @classmethod
    def of(cls, settings: Any) -> "Plan":
        split, keep = _limit(settings.split, "--split"), _limit(settings.keep, "--keep")
        plan = cls(split, keep, _margin(str(settings.only_things)), settings.append)
        if settings.keep and not plan.has_parts:
            raise StreamsegError("--keep deletes whole parts, so it needs --split or --only-things")
        if keep.size < split.size < math.inf:
            raise StreamsegError("--keep is less than one part of --split")
        if settings.append and settings.overwrite:
            raise StreamsegError("choose one of --append and --overwrite")
        return plan

    @property
    def has_parts(self) -> bool:
        return self.split != Limit() or self.margin is not None


def _limit(text: str, option: str) -> Limit:
    found: dict[str, float] = {}
    for each in text.lower().split(",") if text else ():
        amount = _AMOUNT.fullmatch(each)
        unit = amount[2] if amount else ""
        kind, units = ("seconds", _SECONDS) if unit in _SECONDS else ("size", _BYTES)
        if not amount or unit not in units or kind in found:
            raise StreamsegError(
                f"{option} takes a time (s, min, h, d, w), a size (kB, MB, GB, TB) or both, "
                f"as in 1.5h,500MB, not {text!r:.80}"
            )
        found[kind] = float(amount[1]) * units[unit]
    limit = Limit(**found)
    if limit.seconds < 1 or limit.size < 1000:
        raise StreamsegError(f"{option} must be at least 1s or 1kB, not {text!r:.80}")
    return limit


def _margin(text: str) -> float | None:
    if not text:
        return None
    amount = _AMOUNT.fullmatch(text.lower())
    seconds = float(amount[1]) * _SECONDS.get(amount[2] or "s", math.nan) if amount else math.nan
    if not seconds <= _LONGEST_MARGIN:
        raise StreamsegError(
            f"--only-things takes seconds from 0 to {_LONGEST_MARGIN}, not {text!r:.80}"
        )
    return seconds
