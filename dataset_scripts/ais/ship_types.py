"""From the ship type that a vessel sends to VTUAD's classes."""

import re

from uabench_hf.sheets import name_key

ShipType = int | str
"""An AIS code, of which 0 means that none was sent, or a table's own word for a type."""

BACKGROUND = "background"

# Codes above 1000 are the US Coast Guard's, which MarineCadastre's tables of 2015 to 2017 have.
_CODES_OF_CLASS = {
    "fishing": [30, 1001, 1002],
    "tug": [31, 32, 52, 1023, 1025],
    "dredger": [33],
    "sailing": [36],
    "pleasurecraft": [37, 1019],
    "pilotvessel": [50],
    "rescue": [51],
    "passengership": [*range(60, 70), *range(1012, 1016)],
    "cargo": [*range(70, 80), 1003, 1004, 1016],
    "tanker": [*range(80, 90), 1017, 1024],
}
_CLASS_OF_CODE = {code: name for name, codes in _CODES_OF_CLASS.items() for code in codes}

# How the names of types start, in the Danish Maritime Authority's tables and in the standard.
_CODE_OF_NAME = {
    **{"wig": 20, "wingin": 20, "fishing": 30, "towing": 31, "dredg": 33, "diving": 34},
    **{"military": 35, "sailing": 36, "pleasure": 37, "reserved": 38, "hsc": 40, "highspeed": 40},
    **{"pilot": 50, "sar": 51, "searchandrescue": 51, "rescue": 51, "tug": 52, "porttender": 53},
    **{"antipollution": 54, "lawenforcement": 55, "spare": 56, "medical": 58, "notparty": 59},
    **{"passenger": 60, "cargo": 70, "tanker": 80, "other": 90},
}
_NO_TYPE = ("", "undefined", "unknown", "unspecified", "notavailable", "na", "nan", "none", "null")
_LEADING_CODE = re.compile(r"\d{1,4}(?!\d)")


def ship_type_in(text: str) -> ShipType:
    """Read a table's cell. A word that the standard lacks, such as Ferry, stays as it is."""
    key = name_key(text)
    if code := _LEADING_CODE.match(text.strip()):
        return int(code[0])
    if key in _NO_TYPE or text.startswith("#"):  # a spreadsheet's failed formula
        return 0
    codes = (code for start, code in _CODE_OF_NAME.items() if key.startswith(start))
    return next(codes, " ".join(text.casefold().split()))


def ship_class(ship_type: ShipType) -> str:
    """A vessel that sends no type is still a vessel, so its class is "other"."""
    return ship_type if isinstance(ship_type, str) else _CLASS_OF_CODE.get(ship_type, "other")
