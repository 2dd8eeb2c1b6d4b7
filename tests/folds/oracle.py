"""The definition of a row's place, in plain Python that shares nothing with the package."""

import re
import struct
from datetime import date, datetime
from decimal import Decimal

GAMMA = 0x9E3779B97F4A7C15


def finalise(z):
    z = ((z ^ (z >> 30)) * 0xBF58476D1CE4E5B9) % 2**64
    z = ((z ^ (z >> 27)) * 0x94D049BB133111EB) % 2**64
    return z ^ (z >> 31)


def splitmix64(state, index=0):
    """Output number `index` of Steele, Lea and Flood's generator."""
    return finalise((state + (index + 1) * GAMMA) % 2**64)


def word(value):
    if value is None or value != value:
        return GAMMA
    if isinstance(value, bool):
        return word(str(value).lower())
    if isinstance(value, datetime):
        fraction = f".{value.microsecond:06}".rstrip("0").rstrip(".")
        return word(f"{value:%Y-%m-%d %H:%M:%S}{fraction}".removesuffix(" 00:00:00"))
    if isinstance(value, date | Decimal):
        return word(str(value))
    if isinstance(value, int):
        return value % 2**64
    if isinstance(value, float):
        if value.is_integer() and abs(value) < 2**63:
            return word(int(value))
        return int.from_bytes(struct.pack(">d", value))
    if re.fullmatch(r"-?[0-9]+", value):
        return word(int(value))
    if re.fullmatch(r"-?[0-9]+\.[0-9]+", value):
        return word(float(value))
    data = value.encode()
    chunks = [int.from_bytes(data[at : at + 8].ljust(8, b"\0")) for at in range(0, len(data), 8)]
    return sum(finalise(chunk) * (2 * i + 1) for i, chunk in enumerate(chunks)) % 2**64


def stream(seed, number):
    return splitmix64(splitmix64(seed) + number)


def key_hash(values, seed, number):
    state = stream(seed, number)
    for value in values:
        state = splitmix64(state ^ word(value))
    return state


def fold(*values, k=5, seed=0, repeat=1):
    return key_hash(values, seed, repeat) % k + 1


def split(*values, train=0.75, validation=0, seed=0):
    chance = (key_hash(values, seed, 0) >> 11) / 2**53
    return "train" if chance < train else "validation" if chance < train + validation else "test"


def dealt_folds(labels, k, seed):
    """Unkeyed folds by a plain sort. In a stratum of over 1,000 rows, each fold takes its turns in a row."""
    state = stream(seed, 1)
    distinct = list(dict.fromkeys(labels))
    shuffled = sorted(range(len(distinct)), key=lambda i: splitmix64(stream(state, 0), i) >> 32)
    members = {label: [] for label in distinct}
    for row, label in enumerate(labels):
        members[label].append(row)
    folds, position = [None] * len(labels), 0
    for _, label in sorted(zip(shuffled, distinct, strict=True), key=lambda pair: pair[0]):
        rows = sorted(members[label], key=lambda row: splitmix64(state, row) >> 32)
        turns = [(position + i) % k + 1 for i in range(len(rows))]
        for row, turn in zip(rows, sorted(turns) if len(rows) > 1000 else turns, strict=True):
            folds[row] = turn
        position += len(rows)
    return folds
