"""Restating other ways to give an answer in the plain form that the decoders read."""

import re
from collections.abc import Sequence

from uabench_hf.sheets import name_key
from uabench_hf.tasks.dialogue.decoders.final_answer import LINKS, without_thinking
from uabench_hf.taxonomy import L1_TITLES, UA_BENCH, letter_of

_ARTICLE = re.compile(rf"(?<=[.:)\]-] )A(?= (?!{LINKS})\w\w)")
_OTHER_THINKING_TAG = re.compile(r"\u25c1(/?)think\u25b7|<(/?)seed:think>")
_RESPONSE_TAG = re.compile(r"</?response>", re.IGNORECASE)
# Only a line that holds nothing else, since a hedge in Chinese would go unnoticed.
_CHINESE_ANSWER = re.compile(
    r"^[* ]*(?:所以|因此)?[,\uff0c]?(?:最终|正确)?答案[是为]?[*:\uff1a ]*([A-Z])[*.\u3002 ]*$",
    re.MULTILINE,
)
_DISMISSED_OPTIONS = re.compile(
    r"""(?:^|(?<=[.;]\ )) (?:Options?\ )? [A-Z] (?:(?:,|,?\ and)\ [A-Z])*
        (?=\ (?: would\ (?:have(?!\ been)|show|need|require|imply|mean|produce|contain)
              | are\ (?:wrong|incorrect|ruled\ out) )\b)
        (?![^.\n]{0,300}\b(?:also|too|well|better|which|and\ (?:it|this|that))\b)""",
    re.MULTILINE | re.VERBOSE,
)
_ANSWER_IN_WORDS = re.compile(
    r"""(?P<cue> <(?:final_)?answer>\s* | \\boxed\{ | \banswer(?:\ is:?|\**:\**)\ )
        (?P<words> [^<{}\n]{1,120}? ) (?= \.?(?:\s*</|\}|\s*\Z|\n) )""",
    re.IGNORECASE | re.VERBOSE,
)
_NUMBER_MARK = re.compile(r"\d[./:-]\d|(?<!\w)[-+.<>~\u2212\u2264\u2265] ?\d|\d\+")


def with_small_articles(reply: str) -> str:
    """In "B. A steady hum", the second letter is no option."""
    return _ARTICLE.sub("a", reply)


def _key(words: str) -> str:
    """In a number the marks count too, so that 1.5 is not 15, nor -4 the same as 4."""
    bare = words.strip("*\"' ").removesuffix(".")
    return "".join(bare.casefold().split()) if _NUMBER_MARK.search(bare) else name_key(bare)


def _spellings(name: str) -> set[str]:
    """Return the keys of a class's name, and of how the stored questions show it."""
    shown = [L1_TITLES[name]] if name in L1_TITLES else []
    if leaf := UA_BENCH.find(name):
        shown = [leaf.title, UA_BENCH.option_text(leaf.name)]
    return set(map(_key, [name, *shown]))


def _with_letters_for_words(text: str, choices: Sequence[str]) -> str:
    def letter_or(words: str) -> str:
        key = _key(words)
        # A class may be called B, but a reply of one letter means the option of that letter.
        is_name = len(key) > 1 or key.isdecimal()
        places = [at for at, name in enumerate(choices) if is_name and key in _spellings(name)]
        return letter_of(places[0]) if len(places) == 1 and "?" not in words else words

    return _ANSWER_IN_WORDS.sub(lambda at: at["cue"] + letter_or(at["words"]), letter_or(text))


def restated(reply: str, choices: Sequence[str]) -> str | None:
    """Return what lies outside the thinking, in plain form. None if the reply ends inside it."""
    tagged = _OTHER_THINKING_TAG.sub(lambda tag: f"<{tag[1] or tag[2] or ''}think>", reply)
    visible = without_thinking(tagged)
    if visible is None:
        return None
    text = _CHINESE_ANSWER.sub(r"Answer: \1", _RESPONSE_TAG.sub("\n", visible)).strip()
    text = _with_letters_for_words(_DISMISSED_OPTIONS.sub("Others", text), choices)
    return with_small_articles(text)
