"""Reading a choice out of a raw reply. A decoder returns the chosen name, or None if invalid."""

import re
from collections.abc import Callable, Sequence
from string import ascii_letters

from uabench_hf.errors import unknown_name
from uabench_hf.tasks.dialogue.decoders.final_answer import final_choice, without_thinking
from uabench_hf.tasks.dialogue.decoders.restating import restated, with_small_articles
from uabench_hf.taxonomy import letter_of, names_in

Decoder = Callable[[str, Sequence[str]], str | None]

_ANNOUNCED_LETTER = re.compile(
    r"""(?: (?:(?:the|my)\ )? (?:(?:correct|best|final)\ )? (?:answer|choice|option) (?:\ is)? :?\ ?
          | i\ (?:would\ )? (?:choose|pick|select)\ )?
        (?:option\ )? [(\["']? (?P<letter>[a-z]) ["']?
        (?: [)\]]?[.!]? | (?:[)\].:,]+\ |\ [-(]|\ (?=because\b)) (?P<rest>.+) )""",
    re.IGNORECASE | re.VERBOSE | re.ASCII,
)
_HEDGE = re.compile(
    r"\b(not|no|or|either|neither|nor|maybe|perhaps|unsure|cannot|wrong|incorrect)\b|n't|\?",
    re.IGNORECASE,
)


def strict(reply: str, choices: Sequence[str]) -> str | None:
    """The paper's rule: apart from outer whitespace, one ASCII option letter in either case."""
    letter = reply.strip()
    if len(letter) != 1 or letter not in ascii_letters:
        return None
    position = ord(letter.upper()) - ord("A")
    return choices[position] if position < len(choices) else None


def _announced_letter(reply: str) -> re.Match[str] | None:
    return _ANNOUNCED_LETTER.fullmatch(" ".join(reply.replace("*", "").replace("`", "").split()))


def _quoted_option(reply: str, choices: Sequence[str]) -> str | None:
    """Read a letter with its option's own words. In "B. No", they are no hedge."""
    match = _announced_letter(reply)
    chosen = match and strict(match["letter"], choices)
    if not match or not chosen:
        return None
    words, own = (text.strip("(). ").casefold() for text in (match["rest"] or "", chosen))
    return chosen if words == own else None


def _plain_lenient(reply: str, choices: Sequence[str]) -> str | None:
    """Also accept one announced letter, unless what follows hedges or names another option."""
    match = _announced_letter(reply)
    chosen = match and strict(match["letter"], choices)
    if not match or not chosen:
        return None
    rest = match["rest"] or ""
    others = {letter_of(at): name for at, name in enumerate(choices) if name != chosen}
    letters = set(re.findall(r"\b(?:[A-Zb-z]\b|a(?! \w)\b)", rest))  # but not the article "a"
    if {letter.upper() for letter in letters} & others.keys():
        return None
    return None if _HEDGE.search(rest) or names_in(rest, others.values()) else chosen


def _plain_final(reply: str, choices: Sequence[str]) -> str | None:
    """Accept the last announced answer outside the thinking, unless it is hedged or cut off."""
    visible = without_thinking(reply)
    if visible is None:
        return None
    # Over several lines, `lenient` would read the first item of a list of options as the answer.
    is_one_line = len(visible.strip().splitlines()) == 1
    return final_choice(visible, choices) or (
        _opening_choice(visible, choices) if is_one_line else None
    )


def _opening_choice(line: str, choices: Sequence[str]) -> str | None:
    """Read a reply such as "B. Passive" by the rules for an announced answer."""
    return _plain_lenient(line, choices) and final_choice(f"Answer: {line}", choices)


def lenient(reply: str, choices: Sequence[str]) -> str | None:
    return _quoted_option(reply, choices) or _plain_lenient(with_small_articles(reply), choices)


def final(reply: str, choices: Sequence[str]) -> str | None:
    text = restated(reply, choices)
    return None if text is None else _quoted_option(text, choices) or _plain_final(text, choices)


DECODERS: dict[str, Decoder] = {"strict": strict, "lenient": lenient, "final": final}
DECODER_VERSIONS = {"lenient": 2, "final": 2}
"""A decoder decides which turns are asked, so a run is always read by the version that made it."""
VERSIONED_DECODERS = DECODERS | {"lenient/1": _plain_lenient, "final/1": _plain_final}


def decoder_named(name: str) -> Decoder:
    """Return a built-in decoder. It imports nothing, so the name may come from a stored file."""
    if name not in DECODERS:
        raise unknown_name("decoder", name, DECODERS)
    return DECODERS[name]
