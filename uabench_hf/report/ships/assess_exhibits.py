"""What an assessment's report gives to look at and listen to."""

from datetime import timedelta
from typing import Any

from uabench_hf.errors import validating
from uabench_hf.report.section import Block, Figure, Heading, Sample, Samples, Table
from uabench_hf.report.ships.figures import draw_spectra, legend_below
from uabench_hf.store.run_clips import kept_clip
from uabench_hf.store.run_folder import RunFolder
from uabench_hf.tasks.ship_noise.diagnostics.exhibits import SPECTRA_FILE, Spectra, clip_name
from uabench_hf.tasks.ship_noise.scores.assessment import worst_mistakes


def spectrum_figure(run: RunFolder, other_models: int) -> Figure:
    def draw(canvas: Any) -> None:
        with validating(str(run.path / SPECTRA_FILE)):
            spectra = Spectra.model_validate_json((run.path / SPECTRA_FILE).read_bytes())
        panels = canvas.subplots(1, 1 + len(spectra.models), sharey=True, squeeze=False)[0]
        draw_spectra(panels[0], spectra.classes)
        panels[0].set_title("Your classes, DC removed")
        for axes, (name, pair) in zip(panels[1:], spectra.models.items(), strict=True):
            draw_spectra(axes, {"your recordings": pair.yours}, color="black")
            draw_spectra(axes, {"its training data": pair.training}, color="C3", linestyle="--")
            axes.set_title(name)
        for axes in panels:
            legend_below(axes, 2 if other_models else 5)
            axes.label_outer()

    caption = "Mean spectra."
    if other_models:
        caption += (
            " Where yours is far from a model's training data, that model is hearing water, or a "
            "hydrophone, unlike any that it knows."
        )
    return Figure("spectra", caption, draw, (max(8.0, 3.5 * (1 + other_models)), 4.6))


def mistake_blocks(run: RunFolder) -> list[Block]:
    samples, rows, mistakes = [], [], worst_mistakes(run)
    tested = {row["config"] for row in mistakes}
    may_play = all(
        data.redistributable for data in run.info.all_data if data.config in tested
    ) or run.info.execution.get("include_audio")
    for row in mistakes:
        seconds, tenths = divmod(round(10 * row.get("offset_s", 0)), 10)
        start = f"{timedelta(seconds=seconds)}.{tenths}"
        file = row.get("file", row["id"])
        score = f"{row.get('confidence', 0):.2f}"
        rows.append([row["condition"], file, row["label"], row["predicted"], start, score])
        if may_play and (flac := kept_clip(run, clip_name(run, row))):
            lines = [("Model", row["condition"]), ("Score", score)]
            title = f"{file} at {start}"
            samples.append(Sample(title, row["label"], row["predicted"], lines, flac))
    if not rows:
        return []
    caption = "The most confident mistakes. Some may be mistakes in the labels."
    if not may_play:
        caption += " Run again with --include-audio to put the clips in this report."
    columns = ["Model", "File", "Label", "Answer", "Start", "Score"]
    table = Table("mistakes", caption, columns, rows, label_columns=4)
    return [Heading("The worst mistakes"), table, *([Samples(samples)] if samples else [])]
