"""How each command prints its result, as text or as JSON. Imports wait, so --help stays quick."""

import json
import sys
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import uabench_hf
from uabench_hf import defaults
from uabench_hf.cli.command import Call
from uabench_hf.console import format_bytes, note, printable
from uabench_hf.errors import UABenchError

if TYPE_CHECKING:
    from uabench_hf.api.hub import Ranking
    from uabench_hf.api.runs import Run
    from uabench_hf.report.section import Section


def _print_text(text: str) -> None:
    print(printable(text))


def _print_json(value: Any) -> None:
    print(json.dumps(value, indent=2, allow_nan=False))


def _print_section(section: "Section") -> None:
    from uabench_hf.report.formats.markdown import render_markdown

    _print_text(render_markdown(section).removesuffix("\n"))


def _is_main_process() -> bool:
    from uabench_hf.store.processes import Processes

    return Processes.current().is_main


def _print_run(done: "Run", as_json: bool) -> None:
    from uabench_hf.run_kinds import RUN_KINDS
    from uabench_hf.store.run_folder import RunFolder

    if not _is_main_process():
        return
    if as_json:
        _print_json(done.metrics)
    else:
        _print_section(RUN_KINDS[done.metrics["kind"]].summary(RunFolder(done.path), done.metrics))


def _print_sweep(runs: "list[Run]", as_json: bool) -> None:
    from uabench_hf.report.dialogue.overview import overview_section
    from uabench_hf.report.dialogue.questions import question_summary
    from uabench_hf.report.dialogue.summary import labelled, same_records
    from uabench_hf.tasks.dialogue.questions.results import QuestionMetrics
    from uabench_hf.tasks.dialogue.scores.results import Metrics

    if not _is_main_process():
        return
    metrics = [cast(Metrics, each.metrics) for each in runs]
    if as_json:
        _print_json(metrics)
    elif metrics[0]["kind"] == "questions":
        for group in same_records([cast(QuestionMetrics, each) for each in metrics]):
            _print_section(question_summary(group))
    else:
        _print_section(overview_section([labelled(group) for group in same_records(metrics)]))


def run(call: Call) -> None:
    _print_run(call.result(), call.as_json)


def run_or_sweep(call: Call) -> None:
    options = dict(call.keywords)
    models, names = options.pop("model"), options.pop("name", [])
    config_names = list(dict.fromkeys(options.pop("config", [])))
    if max(len(models), len(config_names), len(names)) > 1:
        _print_sweep(uabench_hf.sweep(models, config_names, names=names, **options), call.as_json)
        note(f"`uabench report` turns {options['out']} into one page, and into tables for a paper.")
    else:
        name = names[0] if names else None
        _print_run(call.function(*models, *config_names, name=name, **options), call.as_json)


def demo(call: Call) -> None:
    from uabench_hf.report.dialogue.summary import summary_section

    metrics = [each.metrics for each in call.result()]
    if call.as_json:
        _print_json({each["model"]: each for each in metrics})
    else:
        _print_section(summary_section(metrics))
    page = Path(call.keywords.get("out", defaults.DEMO_FOLDER), "report.html")
    note(f"Open {page} to see and hear the rest.")


def answers(call: Call) -> None:
    given = call.result()
    if call.as_json:
        _print_json([asdict(answer) for answer in given])
        return
    for answer in given:
        _print_text(f"{answer.file}: {'; '.join(answer.preparation) or 'used as it is'}")
        meanings = [answer.category or "invalid format", answer.leaf or "invalid format", ""]
        for turn, (reply, meaning) in enumerate(zip(answer.replies, meanings, strict=False), 1):
            _print_text(f"  Turn {turn}: {reply!r}" + (f" ({meaning})" if meaning else ""))


def configs(call: Call) -> None:
    from uabench_hf.report.formats.markdown import render_markdown
    from uabench_hf.report.section import Paragraph, Section, Table, percent

    listing = call.result()
    if call.as_json:
        _print_json(listing)
        return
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
    _print_text(render_markdown(Section(f"Configs in {listing['data']}", [], [stored])))
    # Not through Markdown, whose escapes would spoil the commands.
    _print_text("How to get the others:")
    for name, how in listing["missing"].items():
        _print_text(f"  {name:<14} {how}")


def _format_of(call: Call) -> str:
    chosen: str = call.keywords.get("format", "json" if call.as_json else "").lower()
    if call.as_json and chosen != "json":
        raise UABenchError(f"--json and --format {chosen} ask for different things. Give one.")
    return chosen


def report(call: Call) -> None:
    options, chosen = dict(call.keywords), _format_of(call)
    options.pop("format", None)
    if "out" not in options and chosen != "html":
        text = uabench_hf.render_report(format=chosen or "markdown", **options)
        _print_text(text.removesuffix("\n"))
        return
    first, *others = call.function(format=chosen or None, **options)
    note(f"Wrote {first}" + (f" and {len(others)} more files." if others else ""))


def record(call: Call) -> None:
    options = dict(call.keywords)
    shown = uabench_hf.open_run(options.pop("self")).show(**options)
    if call.as_json:
        _print_json(asdict(shown) | {"clip": shown.clip and str(shown.clip)})
    else:
        _print_text(str(shown))
    if shown.clip:
        note(f"Wrote {shown.clip}")


def comparison(call: Call) -> None:
    asked = replace(call, keywords={**call.keywords, "format": _format_of(call) or "markdown"})
    _print_text(asked.result().removesuffix("\n"))


def check(call: Call) -> None:
    from uabench_hf.report.dialogue.check import check_text

    verdict = call.result()
    if call.as_json:
        _print_json(asdict(verdict) | {"status": verdict.status})
    else:
        _print_text(check_text(verdict))
    if verdict.status == "fail":
        sys.exit(1)


def training(call: Call) -> None:
    trained = call.result()
    if not _is_main_process():
        return
    if call.as_json:
        _print_json(trained.model_dump(mode="json"))
    else:
        from uabench_hf.tasks.dialogue.training.finetune import summary

        _print_text(summary(trained, Path(call.keywords["out"])))


def exported(call: Call) -> None:
    done = call.result()
    if call.as_json:
        _print_json(asdict(done) | {"path": str(done.path)})
    else:
        _print_text(f"{done.path}: {done.conversations:,} conversations, {done.clips:,} clips.")


def _print_ranking(ranked: "Ranking", as_json: bool) -> None:
    if as_json:
        _print_json({"entries": ranked.entries, "set_aside": ranked.set_aside})
    else:
        _print_text(ranked.markdown.removesuffix("\n"))


def ranking(call: Call) -> None:
    from uabench_hf.api.hub import NothingRanked

    try:
        _print_ranking(call.result(), call.as_json)
    except NothingRanked as error:
        _print_ranking(error.ranking, call.as_json)
        raise


def imported(call: Call) -> None:
    from uabench_hf.report.import_summary import import_summary

    config = call.result()
    if call.as_json:
        shown = {"name", "digest", "classes", "settings", "statistics", "caveats"}
        _print_json(config.model_dump(include=shown))
    else:
        _print_text(import_summary(config))


def ships_demo(call: Call) -> None:
    runs = call.result()
    if call.as_json:
        _print_json({each.path.name: each.metrics for each in runs})
    else:
        _print_run(runs[0], as_json=False)


def spans(call: Call) -> None:
    from uabench_hf.tasks.ship_noise.deployment.outputs import PASSAGES_FILE, SHEET_FILE

    files = call.result()
    if call.as_json:
        _print_json({"files": files, "scores": files.scores} if files.scores else files)
        return
    for file in files:
        heard = ", ".join(f"{label} {seconds:.1f} s" for label, seconds in file["seconds"].items())
        _print_text(f"{file['file']}: {heard}")
    _print_text("\n".join(files.verdicts))
    note(
        f"In {files.page.parent}, {SHEET_FILE} has every span and {PASSAGES_FILE} every passage. "
        f"Open {files.page} to see them."
    )


def clip_totals(call: Call) -> None:
    from uabench_hf.report.formats.markdown import markdown_table
    from uabench_hf.report.section import Table

    totals = call.result()
    if call.as_json:
        _print_json(totals)
        return
    rows = [[name, f"{of['clips']:,}", f"{of['minutes']:,}"] for name, of in totals.items()]
    table = Table("clips", "Clips by class.", ["Class", "Clips", "Minutes"], rows)
    _print_text(markdown_table(table))


def pushed(call: Call) -> None:
    result = call.result()
    outcomes = result if isinstance(result, list) else [result]
    if call.as_json:
        _print_json([asdict(outcome) for outcome in outcomes])
        return
    for outcome in outcomes:
        _print_text(outcome.text())
