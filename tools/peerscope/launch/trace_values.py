"""Checks the values of the trace's options before the job starts."""

import argparse
import re

_NUMBER = r"\s*([0-9]{1,18}\.?[0-9]{0,18}|\.[0-9]{1,18})\s*"
_FACTORS = {"": 1, "k": 10**3, "m": 10**6, "g": 10**9}
_SMALLEST_LIMIT = 10**4


def size(text: str) -> str:
    found = re.fullmatch(rf"{_NUMBER}([kmg]?)b?\s*", text.lower())
    if not found or (count := round(float(found[1]) * _FACTORS[found[2]])) < _SMALLEST_LIMIT:
        raise argparse.ArgumentTypeError(f"{text!r} is not a size of 10kB or more, such as 2GB")
    return str(count)


def seconds(text: str) -> str:
    found = re.fullmatch(rf"{_NUMBER}s?\s*", text.lower())
    if not found or not float(found[1]):
        raise argparse.ArgumentTypeError(f"{text!r} is not a positive time, such as 60 or 0.5")
    return found[1]
