"""Finding the last announced answer in a reply that reasons first.

An announcement is a cue ("Answer:", "the answer is", "I choose", an answer tag, a box or a JSON
field) and then a letter. Without one, a letter on a line of its own counts. Thinking is dropped
first. Whatever is in doubt gives None: a wrong reading would be a wrong score.
"""

import json
import re
from collections.abc import Sequence

from uabench_hf.taxonomy import letter_of, names_in

_THOUGHT = r"(?:think|thinking|thought|reasoning|analysis|scratchpad)"
_THINKING_TAG = re.compile(
    rf"""(?P<opens> <{_THOUGHT}> | \[{_THOUGHT}\] | <\|begin_of_thought\|> | <\|channel>thought )
       | </{_THOUGHT}> | \[/{_THOUGHT}\] | <\|end_of_thought\|> | <channel\|>""",
    re.IGNORECASE | re.VERBOSE,
)
_FIELD = re.compile(r"(?:final[ _]?)?(?:answer|choice|option|letter)", re.IGNORECASE)
_STYLED = re.compile(r"\\(?:text|textbf|mathrm|mathbf) ?\{([^{}]*)\}")
_MARKUP = re.compile(r"```\w*|[*`$#]|\\[()\[\]]|(?<!\w)_+|_+(?!\w)|<\|\w+\|>")
_ENCLOSED = re.compile(r"\\boxed ?\{([^{}]*)\}|<(?:final_)?answer>([^<]*)</\w+>", re.IGNORECASE)
_LEFT_OPEN = re.compile(r"\\boxed|<(?:final_)?answer>", re.IGNORECASE)

_CUE = re.compile(
    r"""(?<![a-z]) (?: answer | choice | (?:correct|best|right|final|selected)\ (?:option|letter) )
          (?: ["']?\ ?[:=] | (?:\ here)?\ (?:is|would\ be|should\ be|must\ be)\b\ ?:?
            | \ -\ | (?=\n) )
      | \bI (?:'ll|'d|\ will|\ would)?\ (?:choose|pick|select|go\ with|answer)\b\ ?:?
      | \b(?:so|therefore|thus|hence),?(?:\ it\ is|\ it's)? (?=\ (?:option\ )?\(?[a-z]\)?[.!]?\Z)
      | (?=\b(?:option\ )?[a-z]\)?\ is\ (?:the\ )?(?:correct|best|right|answer)\b)""",
    re.IGNORECASE | re.VERBOSE,
)
# A letter by itself. Before an ordinary word, A and I are the article and the pronoun.
LINKS = r"(?:is|or|and|because|since|as|given|which|seems|fits|could|might|may|would|too|also)\b"
_LETTER = rf"(?<![\w-])(?<!\w')(?:[B-HJ-Z]|[AIa-z](?! (?!{LINKS})\w)(?!\.\w))(?!\w|['-]\w)"
_ANNOUNCED = re.compile(
    r"(?i:\s?(?:(?:most likely|likely|probably|clearly|definitely|therefore|thus) )?"
    rf"""(?:["']?(?:option|letter|choice) )?[(\["']{{0,2}})(?P<letter>{_LETTER})"""
)
_WITHHELD = re.compile(
    r"""\W{0,4} (?: \Z | (?:not|either|neither|none|unclear|unknown|uncertain|unsure|ambiguous|maybe
                 |perhaps|possibly|wrong|incorrect|impossible|hard|between|null)\b )""",
    re.IGNORECASE | re.VERBOSE,
)
_OWN_LINE = re.compile(r"^(?i:option )?[(\[]?(?P<letter>[A-Za-z])[)\]]?[.!]?$", re.MULTILINE)

_SENTENCE_END = re.compile(r"[.!?;]\s|\n")
_CONCLUDES = re.compile(r"\b(?:so|therefore|thus|hence|but)\b", re.IGNORECASE)
_CONDITIONAL = re.compile(
    r"\b(?:if|unless|whether|maybe|perhaps|possibly|might|could|either|suppose|assuming)\b",
    re.IGNORECASE,
)
_NEGATED = re.compile(r"\b(?:not|never|doubt|unsure|wrong|incorrect)\b|n't|\bor\W*$", re.IGNORECASE)
_QUALIFIED = re.compile(
    r"\A\W*(?:or|is not|isn't|is wrong|is incorrect)\b|\?|\b(?:if|unless|maybe|perhaps|possibly)\b",
    re.IGNORECASE,
)
_TAKEN_BACK = re.compile(
    r"""\b(?: wait | hmm+ | alternatively | second\ thoughts? | reconsider | let\ me | unsure
            | not\ (?:sure|certain) | can(?:not|'t)\ (?:tell|decide|be\ sure)
            | (?:could|might)\ also | (?:that|this)(?:\ is|'s)\ (?:wrong|incorrect|not\ right) )\b
      | \bactually, | \bno,""",
    re.IGNORECASE | re.VERBOSE,
)
_RULED_OUT = re.compile(
    r"""(?:not|nor|rather\ than|instead\ of|unlike|rules?\ out)\ (?:option\ )?\(?[a-z]\b
      | \b[a-z]\)?\ (?: (?:is|would\ be|can\ be)\ (?:wrong|incorrect|not|ruled\ out)
                       | does\ not | doesn't )""",
    re.IGNORECASE | re.VERBOSE,
)
_REASON = re.compile(r"\b(?:because|since|as|given|not|no|rather|unlike)\b", re.IGNORECASE)


def without_thinking(reply: str) -> str | None:
    """Return what lies outside the thinking, or None if the reply ends inside it."""
    kept: list[str] = []
    start, depth = 0, 0
    for tag in _THINKING_TAG.finditer(reply):
        if tag["opens"]:
            if not depth:
                kept.append(reply[start : tag.start()])
            depth += 1
        elif depth:
            depth -= 1
        else:
            kept.clear()  # the chat template opened the thinking, before the reply began
        start = tag.end()
    return None if depth else "\n".join([*kept, reply[start:]])


def _json_answer(text: str) -> str | None:
    """Return the answer field of a reply that ends with a JSON object, as an announcement."""
    start = text.find('{"') if '{"' in text else text.find("{")
    try:
        fields = json.loads(text[start:].rstrip("` \n")) if start >= 0 else {}
    except (ValueError, RecursionError):
        return None
    answers = [value for key, value in fields.items() if _FIELD.fullmatch(key)]
    return f"Answer: {answers[-1]}" if answers else None


def _plain(text: str) -> str:
    text = _STYLED.sub(r"\1", text.replace("\u2019", "'").replace("\uff1a", ":"))
    text = _ENCLOSED.sub(lambda found: f" answer: {(found[1] or found[2] or '').strip()} ", text)
    lines = (
        " ".join(line.split()) for line in _MARKUP.sub("", re.sub("__+", "_", text)).splitlines()
    )
    return "\n".join(filter(None, lines))


def _last_announcement(text: str) -> tuple[int, re.Match[str]] | None:
    """Return where the last announcement starts, and its letter."""
    for cue in reversed(list(_CUE.finditer(text))):
        if announced := _ANNOUNCED.match(text, cue.end()):
            return cue.start(), announced
        if _WITHHELD.match(text, cue.end()):
            return None
    lines = list(_OWN_LINE.finditer(text))
    # After a colon, or beside another letter, such a line is an item of a list.
    if len(lines) == 1 and not text[: lines[0].start()].endswith(":\n"):
        return lines[0].start(), lines[0]
    return None


def _is_in_doubt(before: str, after: str, choices: Sequence[str], letter: str) -> bool:
    clause = _CONCLUDES.split(_SENTENCE_END.split(before)[-1])[-1]
    if _CONDITIONAL.search(clause) or _NEGATED.search(clause.split(",")[-1]):
        return True
    rest_of_sentence = re.split(r"[.!;]\s|\n", after)[0]
    if _QUALIFIED.search(rest_of_sentence) or _TAKEN_BACK.search(after):
        return True
    others = {letter_of(at) for at in range(len(choices))} - {letter.upper()}
    if letter.islower():  # otherwise a small letter is a symbol, as in "2 s" or "f(t)"
        others |= {other.lower() for other in others}
    # "\boxed{A}, \boxed{B}" lists two answers, and does not replace one by the other.
    listed = re.search(rf"({_LETTER})(?: ?[,/]| and)? $", before[-12:])
    letters = re.findall(_LETTER, _RULED_OUT.sub("", after)) + ([listed[1]] if listed else [])
    if others.intersection(letters):
        return True
    label = _REASON.split(_SENTENCE_END.split(after.lstrip(").:]- "))[0])[0]
    named = names_in(label, choices)
    return bool(named) and choices[ord(letter.upper()) - ord("A")] not in named


def final_choice(visible: str, choices: Sequence[str]) -> str | None:
    """Return the choice that is announced last in a reply whose thinking has been dropped."""
    text = _plain(_json_answer(visible) or visible)
    found = _last_announcement(text)
    if found is None:
        return None
    start, announced = found
    chosen = ord(announced["letter"].upper()) - ord("A")
    before, after = text[:start], text[announced.end() :]
    if chosen >= len(choices) or _LEFT_OPEN.search(after):
        return None
    return None if _is_in_doubt(before, after, choices, announced["letter"]) else choices[chosen]
