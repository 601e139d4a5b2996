"""How each command prints its result, as text or as JSON. Imports wait, so --help stays quick."""

import inspect
import json
import sys
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import uabench_hf
from uabench_hf import defaults
from uabench_hf.console import format_bytes, note, printable
from uabench_hf.errors import UABenchError

if TYPE_CHECKING:
    from uabench_hf.api.runs import Run
    from uabench_hf.report.section import Section


@dataclass(frozen=True)
class Call:
    """A public function, and what the command line gave for it."""

    function: Callable[..., Any]
    keywords: Mapping[str, Any]
    as_json: bool

    def result(self) -> Any:
        given = inspect.signature(self.function).parameters.values()
        variadic = next((each.name for each in given if each.kind is each.VAR_POSITIONAL), None)
        keywords, positional = dict(self.keywords), []
        if variadic in keywords:
            leading = [each.name for each in given if each.kind is each.POSITIONAL_OR_KEYWORD]
            positional = [*map(keywords.pop, leading), *keywords.pop(variadic)]
        return self.function(*positional, **keywords)

    def show(self, value: object, *texts: "str | Section") -> None:
        """Print the value if JSON was asked for, and otherwise the texts."""
        if self.as_json:
            print(json.dumps(value, indent=2, allow_nan=False, default=_plain))
        else:
            _print(*texts)


def _plain(value: Any) -> object:
    return str(value) if isinstance(value, Path) else asdict(value)


def _print(*texts: "str | Section") -> None:
    from uabench_hf.report.formats.markdown import render_markdown

    for each in texts:
        text = each if isinstance(each, str) else render_markdown(each)
        print(printable(text).removesuffix("\n"))


def _is_main_process() -> bool:
    from uabench_hf.store.processes import Processes

    return Processes.current().is_main


def _summary(done: "Run") -> "Section":
    from uabench_hf.run_kinds import RUN_KINDS
    from uabench_hf.store.run_folder import RunFolder

    # The scores name their kind, since `score` without --out keeps no folder.
    return RUN_KINDS[done.metrics["kind"]].summary(RunFolder(done.path), done.metrics)


def _sweep_summaries(metrics: list[Any]) -> "list[Section]":
    from uabench_hf.report.dialogue.overview import overview_section
    from uabench_hf.report.dialogue.questions import question_summary
    from uabench_hf.report.dialogue.summary import labelled, same_records

    if metrics[0]["kind"] == "questions":
        return [question_summary(group) for group in same_records(metrics)]
    return [overview_section([labelled(group) for group in same_records(metrics)])]


def run(call: Call) -> None:
    done = call.result()
    if _is_main_process():
        call.show(done.metrics, _summary(done))


def run_or_sweep(call: Call) -> None:
    options = dict(call.keywords)
    models, names = options.pop("model"), options.pop("name", [])
    config_names = list(dict.fromkeys(options.pop("config", [])))
    if max(len(models), len(config_names), len(names)) == 1:
        given = {"model": models, "config": config_names, "name": names}
        run(replace(call, keywords=options | {key: own[0] for key, own in given.items() if own}))
        return
    runs = uabench_hf.sweep(models, config_names, names=names, **options)
    if _is_main_process():
        metrics = [each.metrics for each in runs]
        call.show(metrics, *_sweep_summaries(metrics))
    note(f"`uabench report` turns {options['out']} into one page, and into tables for a paper.")


def demo(call: Call) -> None:
    from uabench_hf.report.dialogue.summary import summary_section

    metrics = [each.metrics for each in call.result()]
    call.show({each["model"]: each for each in metrics}, summary_section(metrics))
    page = Path(call.keywords.get("out", defaults.DEMO_FOLDER), "report.html")
    note(f"Open {page} to see and hear the rest.")


def answers(call: Call) -> None:
    given, lines = call.result(), []
    for answer in given:
        lines.append(f"{answer.file}: {'; '.join(answer.preparation) or 'used as it is'}")
        meanings = [answer.category or "invalid format", answer.leaf or "invalid format", ""]
        for turn, (reply, meaning) in enumerate(zip(answer.replies, meanings, strict=False), 1):
            lines.append(f"  Turn {turn}: {reply!r}" + (f" ({meaning})" if meaning else ""))
    call.show(given, *lines)


def configs(call: Call) -> None:
    from uabench_hf.report.section import Paragraph, Section, Table, percent

    listing = call.result()
    rows = [
        [
            f"{entry['name']} (default)" if entry["default"] else entry["name"],
            entry["origin"],
            entry["digest"][:12],
            ", ".join(f"{split} {count:,}" for split, count in entry["rows"].items()),
            format_bytes(entry["bytes"]),
            percent(entry["test_coverage"]) if entry["kind"] == "ships" else "",
        ]
        for entry in listing["configs"]
    ]
    columns = ["Config", "Origin", "Digest", "Rows", "Size", "Coverage"]
    caption = "Coverage is the percentage of a ship config's test split in the paper's mapping."
    stored = Table("configs", caption, columns, rows, 4) if rows else Paragraph("None yet.")
    section = Section(f"Configs in {listing['data']}", [], [stored])
    # Not through Markdown, whose escapes would spoil the commands.
    others = [f"  {name:<14} {how}" for name, how in listing["missing"].items()]
    call.show(listing, section, "\nHow to get the others:", *others)


def _format_of(call: Call) -> str:
    chosen: str = call.keywords.get("format", "json" if call.as_json else "").lower()
    if call.as_json and chosen != "json":
        raise UABenchError(f"--json and --format {chosen} ask for different things. Give one.")
    return chosen


def report(call: Call) -> None:
    options, chosen = dict(call.keywords), _format_of(call)
    options.pop("format", None)
    if "out" not in options and chosen != "html":
        _print(uabench_hf.render_report(format=chosen or "markdown", **options))
        return
    first, *others = call.function(format=chosen or None, **options)
    note(f"Wrote {first}" + (f" and {len(others)} more files." if others else ""))


def record(call: Call) -> None:
    options = dict(call.keywords)
    shown = uabench_hf.open_run(options.pop("self")).show(**options)
    call.show(shown, str(shown))
    if shown.clip:
        note(f"Wrote {shown.clip}")


def comparison(call: Call) -> None:
    asked = replace(call, keywords={**call.keywords, "format": _format_of(call) or "markdown"})
    _print(asked.result())


def check(call: Call) -> None:
    from uabench_hf.report.dialogue.check import check_text

    verdict = call.result()
    call.show(asdict(verdict) | {"status": verdict.status}, check_text(verdict))
    if verdict.status == "fail":
        sys.exit(1)


def training(call: Call) -> None:
    trained = call.result()  # which first sees to it that torch is installed
    from uabench_hf.tasks.dialogue.training.finetune import summary

    if _is_main_process():
        call.show(trained.model_dump(mode="json"), summary(trained, Path(call.keywords["out"])))


def exported(call: Call) -> None:
    done = call.result()
    call.show(done, f"{done.path}: {done.conversations:,} conversations, {done.clips:,} clips.")


def ranking(call: Call) -> None:
    from uabench_hf.api.hub import NothingRanked, Ranking

    def show(ranked: Ranking) -> None:
        call.show({"entries": ranked.entries, "set_aside": ranked.set_aside}, ranked.markdown)

    try:
        show(call.result())
    except NothingRanked as error:
        show(error.ranking)
        raise


def imported(call: Call) -> None:
    from uabench_hf.report.import_summary import import_summary

    config = call.result()
    shown = {"name", "digest", "classes", "settings", "statistics", "caveats"}
    call.show(config.model_dump(include=shown), import_summary(config))


def ships_demo(call: Call) -> None:
    runs = call.result()
    call.show({each.path.name: each.metrics for each in runs}, _summary(runs[0]))


def spans(call: Call) -> None:
    from uabench_hf.tasks.ship_noise.deployment.outputs import PASSAGES_FILE, SHEET_FILE

    files, lines = call.result(), []
    for file in files:
        heard = ", ".join(f"{label} {seconds:.1f} s" for label, seconds in file["seconds"].items())
        lines.append(f"{file['file']}: {heard}")
    value = {"files": files, "scores": files.scores} if files.scores else files
    call.show(value, *lines, *files.verdicts)
    note(
        f"In {files.page.parent}, {SHEET_FILE} has every span and {PASSAGES_FILE} every passage. "
        f"Open {files.page} to see them."
    )


def clip_totals(call: Call) -> None:
    from uabench_hf.report.formats.markdown import markdown_table
    from uabench_hf.report.section import Table

    totals = call.result()
    rows = [[name, f"{of['clips']:,}", f"{of['minutes']:,}"] for name, of in totals.items()]
    table = Table("clips", "Clips by class.", ["Class", "Clips", "Minutes"], rows)
    call.show(totals, markdown_table(table))


def pushed(call: Call) -> None:
    result = call.result()
    outcomes = result if isinstance(result, list) else [result]
    call.show(outcomes, *(outcome.text() for outcome in outcomes))
