"""The logarithm and exponential in single precision, in forms that compile to SIMD. The C library's do not."""

import math

import numpy as np

from remora.arrays import Singles
from remora.compiled import inlined, inner

ROOT_HALF_BITS = 0x3F3504F3  # Of √½ as a float.
ROUNDER = 1.5 * 2**23  # A sum with this is rounded to a whole number, which its low bits then hold.
LN2_HIGH = 0.693359375  # So few bits that its multiples are exact.


@inlined
def log(value: np.float32) -> np.float32:
    """Of a positive value; NaN of one that is not finite. The mantissa m lies about 1, where ln m = 2 artanh(s)."""
    one, bits = np.float32(1), np.float32(value).view(np.int32)
    exponent = np.int32(np.int32(bits - ROOT_HALF_BITS) >> 23)
    mantissa = np.int32(bits - (exponent << 23)).view(np.float32)
    s = (mantissa - one) / (mantissa + one)
    z = s * s
    series = np.float32(2) + z * (np.float32(2 / 3) + z * (np.float32(2 / 5) + z * np.float32(2 / 7)))
    return np.float32(exponent) * np.float32(math.log(2)) + s * series + (value - value)


@inlined
def log1p(value: np.float32) -> np.float32:
    one = np.float32(1)
    small = value * (one - value * (np.float32(1 / 2) - value * np.float32(1 / 3)))
    return small if value < np.float32(0.01) else log(one + value)


@inlined
def exp(value: np.float32) -> np.float32:
    """It stops at the ends of single precision, and is NaN of a value that is not finite."""
    x = np.float32(value)
    held = min(max(x, np.float32(-87)), np.float32(88))
    rounded = held * np.float32(1 / math.log(2)) + np.float32(ROUNDER)
    doublings = rounded - np.float32(ROUNDER)
    r = held - doublings * np.float32(LN2_HIGH) - doublings * np.float32(math.log(2) - LN2_HIGH)
    series = np.float32(1 / 24) + r * (np.float32(1 / 120) + r * np.float32(1 / 720))
    series = np.float32(1) + r * (np.float32(1) + r * (np.float32(1 / 2) + r * (np.float32(1 / 6) + r * series)))
    return series * np.int32((np.float32(rounded).view(np.int32) + 127) << 23).view(np.float32) + (x - x)


@inner
def take_logs(values: Singles) -> None:
    """In place, of a flat array."""
    for place in range(len(values)):
        values[place] = log(values[place])
