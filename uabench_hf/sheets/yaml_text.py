"""Free text in the YAML files that users write."""

import re
from pathlib import Path

import yaml

from uabench_hf.errors import UABenchError

_COMMENT = re.compile(r"[ \t]+#[^\r\n]{0,40}")


def check_not_cut(node: yaml.Node, document: str, path: Path) -> None:
    """Refuse unquoted text with " #" after it: YAML drops the rest, which may be no comment."""
    is_unquoted = isinstance(node, yaml.ScalarNode) and node.style is None
    if is_unquoted and (comment := _COMMENT.match(document, node.end_mark.index)):
        raise UABenchError(
            f"{path}, line {node.end_mark.line + 1}: YAML takes {comment[0].strip()!r} for a "
            "comment, and would cut the text there. Put the whole text in quotes, and any comment "
            "after them."
        )
