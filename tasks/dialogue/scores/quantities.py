"""Finding numbers with units in lower-case text: one value, a range, or a list."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

Unit = Literal["Hz", "s", "Hz/s", "baud", "rpm"]

_PER_SECOND = r"(?: ?/ ?s(?:ec(?:ond)?)?| (?:per|a|each|every) second)"
_UNITS: list[tuple[str, Unit, float]] = [
    (rf"(?:khz|kilohertz){_PER_SECOND}", "Hz/s", 1000),
    (rf"(?:hz|hertz){_PER_SECOND}", "Hz/s", 1),
    (r"khz|kilohertz", "Hz", 1000),
    (r"hz|hertz", "Hz", 1),
    (rf"baud|bd|sym(?:bols?)?{_PER_SECOND}", "baud", 1),
    (r"rpm|revolutions per minute", "rpm", 1 / 60),
    (r"ms|msec|milliseconds?", "s", 0.001),
    (r"s|secs?|seconds?", "s", 1),
]
_NUMBER_WORDS = {
    "half a": 0.5,
    **{
        word: number
        for number, word in enumerate(
            ("one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"), 1
        )
    },
}
_NUMBER = rf"(?:\d{{1,3}}(?:,\d{{3}})+|\d{{1,9}})(?:\.\d{{1,9}})?|{'|'.join(_NUMBER_WORDS)}"
_UNIT = "|".join(pattern for pattern, _, _ in _UNITS)
_TERM = re.compile(rf"(?<![a-z\d.])({_NUMBER})(?:[- ]?({_UNIT})(?![a-z/]))?")
_ROUGHLY = r"(?:(?:about|around|roughly|approximately|nearly|near) |~ ?)?"
_TO = re.compile(rf" (?:(?:up|down) )?to {_ROUGHLY}| ?(?:\u2192|->) ?")
_DASH = re.compile(r" ?[-\u2013] ?")
_AND = re.compile(rf"(?:,? and |, ){_ROUGHLY}")
# What precedes or follows shows that the number is only part of one: 2 400, 1,5, 1/2, twenty-five.
_PART_BEFORE = re.compile(r"(?:\d[ ,/:^]|\de[-+]?|(?:ty|hundred|thousand|point|and a)[- ])$")
_PART_AFTER = re.compile(r" (?:per|and a half)(?![a-z])")


@dataclass(frozen=True)
class Quantity:
    values: tuple[float, ...]
    """In the unit, except that revolutions are given per second."""
    unit: Unit
    form: Literal["one", "from-to", "range", "list"]
    start: int
    end: int


def _unit_of(text: str) -> tuple[Unit, float]:
    return next((unit, scale) for pattern, unit, scale in _UNITS if re.fullmatch(pattern, text))


def _number(text: str) -> float:
    return _NUMBER_WORDS.get(text) or float(text.replace(",", ""))


def _chains(text: str) -> Iterator[list[re.Match[str]]]:
    """Yield runs of numbers that are joined by "to", a dash, "and" or a comma."""
    chain: list[re.Match[str]] = []
    for term in _TERM.finditer(text):
        if chain:
            last, between = chain[-1], text[chain[-1].end() : term.start()]
            is_joined = any(joint.fullmatch(between) for joint in (_TO, _DASH, _AND))
            is_alike = not (last[2] and term[2]) or _unit_of(last[2])[0] == _unit_of(term[2])[0]
            if not (is_joined and is_alike):
                yield chain
                chain = []
        chain.append(term)
    yield chain


def quantities_in(text: str) -> Iterator[Quantity]:
    for chain in _chains(text):
        while chain and not chain[-1][2]:
            chain.pop()
        if not chain:
            continue
        start, end = chain[0].start(), chain[-1].end()
        before = text[max(0, start - 32) : start]
        if _PART_BEFORE.search(before) or _PART_AFTER.match(text, end):
            continue
        unit, last_scale = _unit_of(chain[-1][2])
        values = [_number(t[1]) * (_unit_of(t[2])[1] if t[2] else last_scale) for t in chain]
        # In "from 800 to 1.2 kHz", the first number has a unit of its own.
        if not all(term[2] for term in chain) and max(values) > 100 * min(values):
            continue
        joints = [text[one.end() : other.start()] for one, other in pairwise(chain)]
        if not joints:
            yield Quantity((values[0],), unit, "one", start, end)
        elif len(joints) == 1 and _TO.fullmatch(joints[0]):
            is_ordered = re.search(rf"from {_ROUGHLY}$", before)
            yield Quantity(tuple(values), unit, "from-to" if is_ordered else "range", start, end)
        elif len(joints) == 1 and (
            _DASH.fullmatch(joints[0]) or re.search(rf"between {_ROUGHLY}$", before)
        ):
            yield Quantity(tuple(values), unit, "range", start, end)
        elif all(map(_AND.fullmatch, joints)):
            yield Quantity(tuple(values), unit, "list", start, end)
