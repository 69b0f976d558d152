"""Exponential averaging in video time, so that the frame rate does not change a memory's length."""

import math
from typing import Any, TypeVar

Value = TypeVar("Value", bound=Any)


def learning_rate(seconds: float, time_constant: float) -> float:
    """The share of an average that a value replaces, `seconds` after the one before it."""
    return -math.expm1(-seconds / time_constant)


def blend(old: Value, new: Any, seconds: float, time_constant: float) -> Value:
    """The average `old`, moved towards `new`."""
    return old + learning_rate(seconds, time_constant) * (new - old)
