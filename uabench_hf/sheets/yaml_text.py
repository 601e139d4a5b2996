"""The YAML files that users write, read so that nothing in them is silently dropped."""

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass
from pathlib import Path

import yaml

from uabench_hf.errors import UABenchError, check_limit
from uabench_hf.sheets.cells import name_key

_COMMENT = re.compile(r"[ \t]+#[^\r\n]{0,40}")
_QUOTE_IT = "Text that begins with a brace, or holds a colon, goes in quotes or below `key: |`."


def _check_text(node: yaml.Node, document: str, where: str) -> None:
    """Refuse unquoted text that YAML takes for a mapping, or cuts at a " #" that is no comment."""
    if getattr(node, "flow_style", False):
        raise UABenchError(f"{where}: this is not text. {_QUOTE_IT}")
    if not isinstance(node, yaml.ScalarNode) or node.style:
        return
    if comment := _COMMENT.match(document, node.end_mark.index):
        raise UABenchError(
            f"{where}: YAML takes {comment[0].strip()!r} for a comment, and would cut the text "
            "there. Put the whole text in quotes, and any comment after them."
        )
    if node.value in ("~", "null", "Null", "NULL"):
        node.value = ""


@dataclass(frozen=True)
class YamlFormat:
    most_values: int
    """With aliases expanded, which could go on without end."""
    free_text_keys: Collection[str]
    spelling_of: Callable[[str], str] = str
    """From a key to its standard spelling."""
    loader: type[yaml.BaseLoader | yaml.SafeLoader] = yaml.BaseLoader
    """This one keeps every value as text, where SafeLoader turns "No" into False."""

    def _tidy_keys(self, root: yaml.Node, document: str, path: Path) -> None:
        waiting, found = [root], 0
        while waiting:
            node, found = waiting.pop(), found + 1
            check_limit(
                f"With its aliases, {path}", found + len(waiting), self.most_values, "values"
            )
            if isinstance(node, yaml.SequenceNode):
                waiting += node.value
            elif isinstance(node, yaml.MappingNode):
                seen = set()
                for key, value in node.value:
                    where = f"{path}, line {key.start_mark.line + 1}"
                    if not isinstance(key, yaml.ScalarNode):
                        raise UABenchError(f"{where}: this is not text. {_QUOTE_IT}")
                    key.value = self.spelling_of(key.value)
                    if key.value in seen:
                        raise UABenchError(f"{where}: {key.value} is given twice.")
                    if name_key(key.value) in self.free_text_keys:
                        _check_text(value, document, f"{path}, line {value.end_mark.line + 1}")
                    seen.add(key.value)
                    waiting.append(value)

    def load(self, document: str, path: Path) -> object:
        """Return the content of the file at `path`, or None if it is empty."""
        try:
            loader = self.loader(document)
            if root := loader.get_single_node():
                self._tidy_keys(root, document, path)
            return root and loader.construct_document(root)
        except (yaml.YAMLError, RecursionError) as error:
            raise UABenchError(f"{path} is not valid YAML. {_QUOTE_IT} {error}") from None
