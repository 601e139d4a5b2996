"""Reading the JSON documents that carry a format version."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from uabench_hf.errors import UABenchError, check_limit, invalid_fields

MAX_DOCUMENT_BYTES = 64 << 20

Document = TypeVar("Document", bound=BaseModel)


class DamagedDocument(UABenchError):
    """Not readable as what it should be, for another reason than a newer format."""


def read_versioned(
    path: Path,
    schema: type[Document],
    newest_version: int,
    upgraded: Callable[[dict[str, Any]], dict[str, Any]] = dict,
) -> Document:
    check_limit(str(path), path.stat().st_size, MAX_DOCUMENT_BYTES, "bytes")
    try:
        content = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise DamagedDocument(f"{path} is damaged: {error}.") from None
    version = content.get("format_version") if isinstance(content, dict) else None
    if not isinstance(version, int):
        raise DamagedDocument(f"{path} has no format_version, so uabench did not write it.")
    if version > newest_version:
        raise UABenchError(
            f"{path} has format {version}, and this release reads up to {newest_version}. "
            "Upgrade uabench-hf."
        )
    try:
        return schema.model_validate(upgraded(content))
    except (LookupError, TypeError, AttributeError) as error:
        raise DamagedDocument(f"{path} is damaged: it lacks {error}.") from None
    except ValidationError as error:
        raise DamagedDocument(str(invalid_fields(str(path), error))) from None
