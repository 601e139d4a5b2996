"""Reading what an explanation states about the sound: frequencies, durations, rates, directions.

A statement is read only where its wording is plain. Whatever is denied, supposed, said of signals
in general, given as a bound, or said of something else, such as an echo, is passed over.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from uabench_hf.tasks.dialogue.scores.quantities import Quantity, quantities_in

ClaimKind = Literal["frequency", "duration", "rate", "direction"]

KIND_OF: dict[str, ClaimKind] = {
    **dict.fromkeys(("frequency", "centre", "start", "end", "line"), "frequency"),
    **dict.fromkeys(("sweep", "band", "hops", "bandwidth", "spacing"), "frequency"),
    **dict.fromkeys(("signal length", "clip length", "length", "symbol length"), "duration"),
    **dict.fromkeys(("sweep rate", "symbol rate", "shaft rate", "blade rate"), "rate"),
    "modulation rate": "rate",
    **dict.fromkeys(("sweeps up", "sweeps down", "rises", "falls", "steady"), "direction"),
}


@dataclass(frozen=True)
class StatedClaim:
    about: str
    """A key of KIND_OF."""
    values: tuple[float, ...]
    """In hertz, seconds or their ratio. A range has two, as stated, and a direction none."""
    words: str

    @property
    def kind(self) -> ClaimKind:
        return KIND_OF[self.about]


def _words(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![a-z])(?:{pattern})(?![a-z])")


_NEARBY_CHARACTERS = 160
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|\n|;")
_CLAUSE_END = re.compile(r",(?!\d)|[()\u2014]| - | (?:but|while|whereas|so|because|although) ")
_NOT_ASSERTED = _words(
    r"typical(?:ly)?|usual(?:ly)?|generally|normally|often|commonly|tend|tends|would|could|might"
    r"|may|if|unless|whether|either|cannot|can't|unable|unsure|unclear|uncertain|hard to|guess"
    r"|thought|at first|for example|for instance|e\.g|such as|suppose|expect\w*|perhaps|maybe"
    r"|possibly|option|definition|question|prompt|wrong|mistaken|ruled? out|rules out"
)
_DENIAL = _words(
    r"no|not|never|neither|nor|without|\w+n't|rather than|instead of|unlike|as opposed to|lacks?"
    r"|lacking|absen\w+|nothing|none|than|versus|vs|compared"
)
_OTHER_SUBJECT = _words(
    r"ambient|background|noise floor|sampl(?:ed|ing|e rate)|nyquist|echo\w*|reverb\w*|multipath"
    r"|delay\w*|tail|gaps?|silen\w+|quiet|paus\w+|resolution|windows?|filter\w*|doppler|harmonics?"
    r"|overtones?|sidebands?|interfer\w+|mains|notch\w*|nulls?|fad\w+|prefix|guard|ramps?"
)
_ROUGHLY = (
    r"(?:(?:about|around|roughly|approximately|approx\.?|nearly|almost|near|some|close to|only"
    r"|just|exactly|an?|the|~|\u2248)\s*)*"
)
_BOUND = re.compile(
    r"(?:(?<![a-z])(?:below|above|under|beyond|past|within|least|most|than|exceed\w*|by|or|every"
    rf"|per|plus|minus)|[<>\u00b1+\u2264\u2265])\s*{_ROUGHLY}$"
)
_OPEN_ENDED = re.compile(r"\s*(?:\+|or (?!so)|and (?:above|below|up)|higher|lower|above|below)")
_SWEEPING = _words(
    r"\w*sweep\w*|swept|\w*chirp\w*|glid\w+|slid\w+|ris(?:e|es|ing)|rose|fall(?:s|ing)?|fell"
    r"|climb\w*|drop\w*|ascend\w*|descend\w*|increas\w+|decreas\w+"
)
_HOPPING = _words(r"hop\w*|alternat\w+|switch\w*|toggl\w+|jump\w*|flip\w*")

# For a value in hertz. The cue that stands nearest to it says what it is.
_HERTZ_CUES = {
    "bandwidth": r"bandwidth|width|wide|span(?:s|ning)?|cover(?:s|ing)|occup(?:ies|ying)",
    "spacing": r"spacing|spaced|apart|separation",
    "centre": r"cent(?:er|re|ered|red|ral)(?: frequency)?|carrier(?: frequency| tone)?",
    "start": r"(?:start|begin)(?:s|ing|ning)?(?: frequency)?|initial frequency",
    "end": r"(?:end|finish)(?:s|es|ing)?(?: frequency)?|final frequency",
    "symbol rate": r"(?:symbol|baud|keying) rate",
    "shaft rate": r"shaft(?:[- ](?:rate|rotation|speed|frequency))*(?: line| modulation)?",
    "blade rate": r"blade(?:[- ](?:rate|pass\w*|frequency))+(?: line| modulation| tone)?",
    "modulation rate": r"modulat(?:ion|ed)(?: rate| frequency)?|beat(?:s|ing)?|throb\w*|envelope",
    "line": r"(?:spectral |tonal )?lines?|tonals?|hum|tones?",
    "frequency": r"frequency|frequencies|pitch|pulse|ping|signal|sinusoid|sine|whistle|beep"
    r"|sweep|chirp|energy|sits|lies|steady|constant|cw",
    "": r"rates?|shift\w*|deviation|offset|steps?|range|repe\w+|rhythm\w*|propeller|rotat\w+|peaks?"
    r"|corner|cut-?off|rolls?|edge|limit|drift\w*|wobbl\w+|var\w+|chang\w+|excursion|pulsing|other"
    r"|upper|lower|highest|lowest|fundamental|subcarriers?|second|another",
}
_HERTZ_CUE = re.compile("|".join(f"(?<![a-z])({cue})(?![a-z])" for cue in _HERTZ_CUES.values()))
_VERB = re.compile(r"(?!spacing)\w+ing|(?:span|cover|start|begin|end)s|modulated|spaced|cent\w+d")
_SIZED = re.compile(
    r"(?:(?:width|spacing|separation|span)(?: of| is|:| =)?|span(?:s|ning)|cover\w+|occup\w+"
    rf"|spaced) {_ROUGHLY}$"
)
_PLAIN_CUES = ("frequency", "line")
_PLACED = re.compile(rf"(?:(?<![a-z])(?:at|of|is|on|near|around|about)|[:=~])\s*{_ROUGHLY}$")

_CLIP = r"clip|recording|file|excerpt|sample"
_SIGNAL = (
    r"pulse|ping|tone|(?:up|down)?-?(?:sweep|chirp)|burst|signal|transmission|packet|beep|glide"
    r"|whistle"
)
_REPEATED = _words(
    r"each|every|per|repe\w+|intervals?|periods?|apart|spac\w+|cycles?|after|before|into|later"
    r"|first|final|onset|mark|segments?|steps?|hops?|dwell\w*|then|beats?|holds? each"
)
_LASTING = re.compile(
    r"(?<![a-z])(?:(?:last(?:s|ing|ed)|takes|taking|runs)(?: for)?|(?:duration|length|width)"
    rf"(?: of| is|:)?|for|(?:hz|hertz|\w*sweep\w*|ward|up|down|\w+ly) (?:over|in))\s*{_ROUGHLY}$"
)

_ADVERB = r"(?:(?:\w+ly|is|that|which|keeps) ){0,2}"
_QUALITY = (
    r"(?:(?:linear|hyperbolic|nonlinear|non-linear|frequency|fm|lfm|hfm|curved|smooth) ){0,2}"
)
_PITCH = r"(?:frequency|pitch)"
_NOT_A_CHANGE = r"(?! (?:within|between|in the|into|inside|outside|near|around|at|off|out|away|on))"
_NOT_THE_PITCH = r"(?![- ](?:rate|slope|speed|content|resolution|response|range|band|spacing))"


def _direction_patterns(way: str, verbs: str, adjectives: str, span: str) -> tuple[str, str]:
    """Return the wordings of a sweep in one direction, and of a pitch that moves that way."""
    sweep = (
        rf"{way}[- ]?(?:sweep|chirp|swept)\w*|(?:sweep|swept|chirp|glid|slid)\w* {_ADVERB}{way}"
        rf"(?:wards?)?(?! to)|(?:{way}ward|{adjectives}),? {_QUALITY}(?:sweep|chirp|glide)"
        rf"{_NOT_THE_PITCH}|(?:sweep|chirp)\w* {_ADVERB}(?:from {span}|(?:{verbs}){_NOT_A_CHANGE}"
        r"(?! in (?!pitch|freq)))"
    )
    pitch = (
        rf"{_PITCH} {_ADVERB}(?:{verbs}|(?:goes|moves) {way}(?:wards?)?){_NOT_A_CHANGE}"
        rf"|(?:{adjectives}) (?:{_PITCH}|tone|whistle){_NOT_THE_PITCH}"
        rf"|(?:{verbs}) {_ADVERB}in {_PITCH}"
    )
    return sweep, pitch


_UP = _direction_patterns(
    "up",
    r"ris(?:es|ing|e)|rose|climb(?:s|ing)|ascend(?:s|ing)|increas(?:es|ing|e)",
    r"rising|climbing|ascending|increasing",
    r"low to high",
)
_DOWN = _direction_patterns(
    "down",
    r"fall(?:s|ing)|fell|drop(?:s|ping)|descend(?:s|ing)|decreas(?:es|ing|e)",
    r"falling|dropping|descending|decreasing",
    r"high to low",
)
_DIRECTIONS = {
    "sweeps up": _words(_UP[0]),
    "sweeps down": _words(_DOWN[0]),
    "rises": _words(_UP[1]),
    "falls": _words(_DOWN[1]),
    "steady": _words(
        rf"(?:constant|steady|fixed|unchanging) {_PITCH}(?=[.,!]|$| (?:of|at|and|throughout|near"
        rf"|around|for|with|tone|pulse))|{_PITCH} (?:stays|remains|is) (?:constant|steady|fixed)"
    ),
}
_TWO_WAYS = _words(
    r"(?:up|down|ris|fall|increas|decreas)[\w-]*,? (?:and|or|then|and then) (?:an? |back )?"
    r"(?:up|down|ris|fall|increas|decreas)[\w-]*|up/down"
)
_WAY_OF = {"sweeps up": "up", "rises": "up", "sweeps down": "down", "falls": "down"}


def _clause_around(sentence: str, start: int, end: int) -> tuple[str, str]:
    """Return the words of the same clause that come before and after a place in a sentence."""
    before = sentence[max(0, start - _NEARBY_CHARACTERS) : start]
    after = sentence[end : end + _NEARBY_CHARACTERS]
    return _CLAUSE_END.split(before)[-1], _CLAUSE_END.split(after)[0]


def _is_about_the_signal(before: str, after: str) -> bool:
    is_denied = _DENIAL.search(before) or re.search(r"(?:is|are) (?:not|absent|missing)", after)
    return not (is_denied or _OTHER_SUBJECT.search(f"{before} {' '.join(after.split()[:2])}"))


def _cue_of(match: re.Match[str]) -> str:
    return list(_HERTZ_CUES)[(match.lastindex or 0) - 1]


def _cue_after(after: str) -> str | None:
    """Read the noun that a value in hertz qualifies, as in "a 2 kHz carrier"."""
    words = re.sub(r"^[- ]*(?:(?:of|in) (?=bandwidth|width))?", "", after)
    first = _HERTZ_CUE.match(words)
    if not first or _VERB.fullmatch(first[0]):
        return None
    second = _HERTZ_CUE.match(words, first.end() + 1)
    if (
        second
        and not _VERB.fullmatch(second[0])
        and _cue_of(second) in ("bandwidth", "spacing", "")
    ):
        return _cue_of(second)  # "200 Hz tone spacing"
    return "" if first[0] in ("sweep", "chirp") else _cue_of(first)  # its width, or its place


def _one_frequency(before: str, after: str) -> str | None:
    before = re.split(r"hz|hertz| and an? ", before)[-1]  # earlier cues are about something else
    earlier = [_cue_of(match) for match in _HERTZ_CUE.finditer(before)]
    if (cue := _cue_after(after)) is not None:
        return None if cue in _PLAIN_CUES and "" in earlier[-1:] else cue
    if not earlier or re.search(rf"(?:sweep|chirp) (?:of|is) {_ROUGHLY}$", before):
        return None
    if (nearest := earlier[-1]) in ("bandwidth", "spacing"):
        return nearest if _SIZED.search(before) else None
    if nearest in _PLAIN_CUES and set(earlier[-2:]) - {*_PLAIN_CUES, "centre"}:
        return None
    return nearest if _PLACED.search(before) else None


def _frequency_range(quantity: Quantity, before: str, after: str) -> str | None:
    cues = {_cue_of(match) for match in _HERTZ_CUE.finditer(f"{before} {after[:16]}")}
    if cues & {"spacing", "symbol rate", "shaft rate", "blade rate", "modulation rate"}:
        return None
    if "bandwidth" in f"{before} {after[:16]}" or after.lstrip().startswith("wide"):
        return None  # either the band's edges, or a guess at its width
    if _HOPPING.search(before):
        return "hops"
    is_ordered = quantity.form == "from-to" and not re.search(
        "band|rang|span|cover|occup|extend", before
    )
    return "sweep" if is_ordered and _SWEEPING.search(before) else "band"


def _duration(before: str, after: str) -> str | None:
    noun = re.match(rf"[- ](?:long )?(?:[a-z-]+ ){{0,2}}?(?:({_CLIP})|({_SIGNAL}))(?![a-z])", after)
    if re.match(r" (?:of|in|into|from|with|and|at|as|to|for)(?![a-z])", after):
        noun = None
    is_length = noun or re.match(r"[- ](?:long|(?:in )?(?:duration|length))", after)
    if not (is_length or _LASTING.search(before)):
        return None
    if re.search(
        r"(?<![a-z])symbols?(?: (?:last\w*|duration|length|is|are|of))+[^\d]{0,16}$", before
    ):
        return "symbol length"
    if _REPEATED.search(f"{before} {after[:12]}") or re.search("symbol|tones|bits", before + after):
        return None
    if noun:
        return "clip length" if noun[1] else "signal length"
    if re.search(rf"(?<! in the )(?<! in this )(?:{_CLIP})(?:'s)? (?:is|last|run|dur|len)", before):
        return None if re.search(_SIGNAL, before) else "clip length"
    return "signal length" if _words(_SIGNAL).search(before) else "length"


def _subject_of(quantity: Quantity, before: str, after: str) -> str | None:
    if quantity.form in ("from-to", "range"):
        return _frequency_range(quantity, before, after) if quantity.unit == "Hz" else None
    if _BOUND.search(before) or _OPEN_ENDED.match(after):
        return None
    if quantity.unit == "s":
        return _duration(before, after)
    if re.search(rf"(?<![a-z])(?:over|to|from) {_ROUGHLY}$", before):
        return None
    if quantity.unit == "Hz":
        return _one_frequency(before, after)
    if quantity.unit == "rpm":
        is_shafts = re.search("shaft|propeller|screw", before + after[:16])
        return "shaft rate" if is_shafts and not re.search("engine|blade", before) else None
    return {"Hz/s": "sweep rate", "baud": "symbol rate"}[quantity.unit]


def _stated_quantities(sentence: str) -> Iterator[StatedClaim]:
    for quantity in quantities_in(sentence):
        before, after = _clause_around(sentence, quantity.start, quantity.end)
        if not _is_about_the_signal(before, after):
            continue
        if not (about := _subject_of(quantity, before, after)):
            continue
        words = sentence[quantity.start : quantity.end]
        if quantity.form != "list":
            yield StatedClaim(about, quantity.values, words)
        elif about in _PLAIN_CUES:
            yield from (StatedClaim(about, (value,), words) for value in quantity.values)
        if about == "sweep" and quantity.values[0] != quantity.values[1]:
            yield StatedClaim(
                "rises" if quantity.values[0] < quantity.values[1] else "falls", (), words
            )


def _stated_directions(sentence: str) -> Iterator[StatedClaim]:
    for about, pattern in _DIRECTIONS.items():
        for match in pattern.finditer(sentence):
            before, after = _clause_around(sentence, match.start(), match.end())
            # "Power falls with increasing frequency" is about the spectrum's shape.
            is_of_level = re.search(r"(?:with|at|towards?) $", before) and re.search(
                "level|power|energy|amplitude|spectrum|loud", before
            )
            is_of_parts = re.search(r"(?<![a-z])(?:each|every|segments?|symbols?)(?![a-z])", before)
            is_one_of_several = _words("or").search(
                sentence, max(0, match.start() - 12), match.end() + 8
            )
            is_unclear = is_of_level or is_of_parts or is_one_of_several
            if _is_about_the_signal(before, after) and not is_unclear:
                yield StatedClaim(about, (), match[0])


def claims_in(explanation: str) -> list[StatedClaim]:
    """Return each plain statement once. A text that gives two directions states neither."""
    text = re.sub(r"[*`]", "", explanation.lower()).replace("\u2019", "'")
    claims: list[StatedClaim] = []
    for part in _SENTENCE_END.split(re.sub(r"(approx|e\.g)\. ", r"\1 ", text)):
        sentence = " ".join(part.split())
        if not sentence.endswith("?") and not _NOT_ASSERTED.search(sentence):
            claims += [*_stated_directions(sentence), *_stated_quantities(sentence)]
    directions = [claim for claim in claims if claim.kind == "direction"]
    ways = {_WAY_OF.get(claim.about, "steady") for claim in directions}
    values = {(claim.about, claim.values): claim for claim in claims if claim.kind != "direction"}
    is_one_way = len(ways) == 1 and not _TWO_WAYS.search(text)
    return [*(directions[:1] if is_one_way else []), *values.values()]
