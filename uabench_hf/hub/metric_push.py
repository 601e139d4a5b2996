"""Publishing the metrics as static Spaces, from which `evaluate.load` downloads one script."""

import html
import inspect
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path

from uabench_hf.errors import UABenchError, unknown_name
from uabench_hf.hub.cards import push_with_card
from uabench_hf.hub.repository import Outcome, Publisher, Repository
from uabench_hf.store.card_edits import Card


@dataclass(frozen=True)
class _Metric:
    title: str
    script: str
    module: str
    """It has the metric's DESCRIPTION and INPUTS, and lies beside the script."""
    example: str
    limits: str


METRICS = {
    "dialogue": _Metric(
        "UA-Bench dialogue metric",
        "uabench_dialogue.py",
        "uabench_hf.tasks.dialogue.metric",
        'predictions=[["A", "B", "It sweeps."], ["A"]], references=["LFM", "cargo"]',
        "It follows the protocol of the UA-Bench paper (arXiv 2610.16942), and is not the authors' "
        "code. The lexical rates match words, so they do not show that an explanation is true.",
    ),
    "transfer": _Metric(
        "Ship-noise transfer metric",
        "uabench_transfer.py",
        "uabench_hf.tasks.ship_noise.metric",
        'predictions=["Tug"], references=["speedboat_target"],\n'
        '    source="oceanship", target="qiandaoear22"',
        "Only segments of a shared class are scored, so read each score beside its coverage. "
        "It gives no intervals, as it does not know which rows share a recording; `uabench score` "
        "does.",
    ),
}


def _content(metric: _Metric, name: str) -> tuple[Card, dict[str, bytes]]:
    module = import_module(metric.module)
    script = Path(inspect.getfile(module)).with_name(metric.script)
    usage = (
        f'import evaluate\n\nmetric = evaluate.load("{name}")\n'
        f"metric.compute(\n    {metric.example},\n)"
    )
    paragraphs = [
        f"# {metric.title}",
        module.DESCRIPTION,
        "## How to use",
        "The script here imports its scorer from uabench-hf, so first install that from its "
        "checkout, with `pip install .`",
        textwrap.indent(usage, "    "),
        "## Inputs and outputs",
        textwrap.indent(module.INPUTS.strip(), "    "),
        "## Limits",
        metric.limits,
    ]
    body = "\n\n".join(paragraphs) + "\n"
    metadata = {"title": metric.title, "sdk": "static", "tags": ["evaluate", "metric", "uabench"]}
    page = (
        f'<!doctype html>\n<meta charset="utf-8">\n<title>{metric.title}</title>\n'
        f'<pre style="white-space: pre-wrap; margin: 2rem">{html.escape(body)}</pre>\n'
    )
    return Card("metric", metadata, body), {
        # evaluate looks for a script that is named after the repository.
        f"{name.partition('/')[2]}.py": script.read_bytes(),
        "index.html": page.encode(),
    }


def push_metrics(
    publisher: Publisher, name: str, only: str | None = None, overwrite: bool = False
) -> Iterator[Outcome]:
    """Publish one metric as `name`, or the dialogue one as `name` and the other beside it."""
    if only is not None and only not in METRICS:
        raise unknown_name("metric", only, METRICS)
    if "." in name.partition("/")[2]:
        raise UABenchError(
            f"evaluate cannot import a metric with a dot in its name, as {name} has."
        )
    spaces = {only: name} if only else {"dialogue": name, "transfer": f"{name}-transfer"}
    for metric, space in spaces.items():
        repository = Repository(space, "space")
        yield push_with_card(publisher, repository, *_content(METRICS[metric], space), overwrite)
