"""Sections as one HTML page that needs no other file and no network."""

from base64 import b64encode
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from hashlib import sha256
from pathlib import Path

import jinja2

from uabench_hf.console import printable
from uabench_hf.errors import check_limit
from uabench_hf.report.formats import page_tables
from uabench_hf.report.formats.numbers import numbers_in
from uabench_hf.report.formats.page_clips import (
    PageClip,
    data_url,
    silent_clips,
    thinned,
    with_audio,
)
from uabench_hf.report.pictures import render_figure
from uabench_hf.report.section import Block, ClassExamples, Figure, Samples, Section

MAX_PAGE_BYTES = 15_000_000
MOST_SAMPLES = 240
MOST_LIST_BYTES = 3_000_000
_MOST_AUDIO_BYTES = 8_000_000
_MOST_AUDIO_BYTES_A_CLIP = 85_000
"""About three seconds of noise. A short clip leaves the rest of its share to the others."""
_FOLDER = Path(__file__).parent


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_FOLDER),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        # Markup is a str too, and must stay as it is.
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    environment.globals.update(
        kind=lambda block: type(block).__name__,
        has_records=lambda section: any(each.outcomes for each in _galleries([section])),
        numbers_in=numbers_in,
        paper_parts=page_tables.paper_parts,
        longest_word=page_tables.LONGEST_WORD,
        pinned_columns=page_tables.pinned_columns,
        audio=partial(data_url, "audio/flac"),
        row_shares=page_tables.row_shares,
        has_long_word=lambda text: page_tables.longest_word(text) > page_tables.LONGEST_WORD,
    )
    return environment.get_template("page.jinja")


def _galleries(sections: Sequence[Section]) -> list[Samples]:
    return [block for each in sections for block in each.blocks if isinstance(block, Samples)]


def _figures(sections: Sequence[Section]) -> Iterator[Figure]:
    for block in (block for section in sections for block in section.blocks):
        if isinstance(block, Figure):
            yield block
        elif isinstance(block, ClassExamples):
            yield from (example.picture for example in block.items)


def _for_page(sections: Sequence[Section]) -> list[Section]:
    """Keep the samples of all sections to a number and length that leave room for audio."""
    most = max(1, MOST_SAMPLES // max(1, len(_galleries(sections))))

    def blocks_of(section: Section) -> list[Block]:
        return [
            replace(each, items=thinned(each.items, most)) if isinstance(each, Samples) else each
            for each in section.blocks
            if not isinstance(each, Figure) or each.in_page
        ]

    return [replace(section, blocks=blocks_of(section)) for section in sections]


def _record_lists(galleries: Sequence[Samples]) -> dict[int, str]:
    """Return the lists that fit, by their gallery's id()."""
    lists, room = {}, MOST_LIST_BYTES
    for gallery in galleries:
        if gallery.outcomes and len(listing := page_tables.outcomes_json(gallery.outcomes)) <= room:
            lists[id(gallery)] = listing
            room -= len(listing)
    return lists


def render_html(sections: Sequence[Section]) -> str:
    sections = _for_page(sections)
    galleries = _galleries(sections)
    samples = [sample for gallery in galleries for sample in gallery.items]
    lists = _record_lists(galleries)
    script = (_FOLDER / "page.js").read_text("utf-8")
    pictures = {id(each): data_url("image/png", render_figure(each)) for each in _figures(sections)}

    def page(clips: dict[bytes, PageClip]) -> str:
        return _template().render(
            sections=sections,
            picture=lambda block: pictures[id(block)],
            record_list=lambda block: lists.get(id(block)),
            clips=clips,
            embedded=[],
            style=(_FOLDER / "page.css").read_text("utf-8"),
            script=script,
            script_hash=b64encode(sha256(script.encode()).digest()).decode(),
        )

    clips = silent_clips(samples)
    silent_page = page(clips)
    size = len(silent_page.encode())
    check_limit("The page, even without audio,", size, MAX_PAGE_BYTES * 9 // 10, "bytes")
    if not clips:
        return silent_page
    room = (MAX_PAGE_BYTES - size) * 7 // 10  # Base64 makes four bytes of three
    budget = min(_MOST_AUDIO_BYTES, _MOST_AUDIO_BYTES_A_CLIP * len(clips), room)
    return page(with_audio(clips, budget))
