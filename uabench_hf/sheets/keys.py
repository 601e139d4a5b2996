"""One key for all the spellings of a vessel, a day or a site. None stands for an unknown one."""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache

from uabench_hf.sheets.cells import name_key, plain_number
from uabench_hf.sheets.days import possible_days

_UNKNOWN = ("", "na", "nan", "nat", "none", "null", "unknown", "unk", "unidentified", "missing")
_VESSEL_PREFIX = re.compile(r"^(?:(?:mmsi|imo)\W*(?=\d)|[mfrs][/.]?v\.? +|m[/.]?[st]\.? +)", re.I)
_THOUSANDS = re.compile(r"\d{1,3}([ ,.'])\d{3}(\1\d{3})+")


@lru_cache(1 << 14)
def site_key(text: str | None) -> str | None:
    """Ignore case, accents, punctuation and the form of numbers: "CI-01" is "ci 1"."""
    if text is None or name_key(text) in _UNKNOWN:
        return None
    folded = unicodedata.normalize("NFKD", plain_number(text)).casefold()
    # Numbers stay apart, so that 1-12 is not 11-2.
    parts = (name_key(part) for part in re.split(r"(\d+)", folded))
    return " ".join(part.lstrip("0") or "0" for part in parts if part)


def vessel_key(text: str | None) -> str | None:
    """Also ignore a prefix such as "MMSI" or "M/V". AIS gives 0 for an unknown vessel."""
    bare = _VESSEL_PREFIX.sub("", unicodedata.normalize("NFKC", text or "").strip())
    key = site_key(name_key(bare) if _THOUSANDS.fullmatch(bare) else bare)
    return None if key == "0" else key


def day_keys(texts: Iterable[str]) -> dict[str, str | None]:
    """Return the key of each of a config's days, which is YYYY-MM-DD where that is certain.

    1/4/2024 can be read two ways. If other texts name one of the two days, it is taken for that
    one, and if they name both, it is unknown.
    """
    possible = possible_days(texts)
    certain = {days[0] for days in possible.values() if len(days) == 1}
    keys: dict[str, str | None] = {}
    for text, days in possible.items():
        named = certain.intersection(days)
        if not days:
            keys[text] = site_key(text)
        elif not named:
            keys[text] = " or ".join(days)
        else:
            keys[text] = named.pop() if len(named) == 1 else None
    return keys
