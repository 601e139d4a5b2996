"""The commands, in the order of --help. To add a flag, add a keyword to the command's function."""

from uabench_hf import defaults
from uabench_hf.cli import results
from uabench_hf.cli.parsing import Command

GROUPS = {
    "": "Benchmarks for underwater acoustic recognition. Start with: uabench demo\n\n"
    "Data are kept in the dataset folder, ./uabench, and each named dataset in it is a config. "
    "A run is a folder with one model's answers, their scores and a report.",
    "import": "Add a downloaded corpus, or your own recordings, to the dataset folder.",
    "ships": "Train and test ship-noise classifiers, and label recordings with them.",
    "push": "Publish datasets, metrics and results to the Hugging Face Hub.",
}

_MODELS = (
    "MODEL is random, constant, duration, dsp, hf:HUB_ID_OR_FOLDER, openai:NAME, probe:ENCODER, "
    "file.py:Class or an installed entry point."
)
_CLASSIFIERS = (
    "MODEL is resnet, quick, dsp, probe:ENCODER, file.py:Class or an installed entry point. A "
    "probe is a linear classifier on the values of ENCODER, which is acoustic, "
    "hf:HUB_ID_OR_FOLDER or file.py:Class, or several joined by +."
)
_LIBRARIES = ("Oceanship", "QiandaoEar22", "VTUAD", "ShipsEar", "DeepShip")
_FOR_AIS = ("log", "position", "radius_m", "margin_m", "outage_minutes", "ignore_moored")
_FOR_OWN_RECORDINGS = (
    "recording_pattern",
    "ignore_columns",
    "keep_where",
    "labels",
    "sheet",
    "*_column",
    "*time*",
    "channel",
    "mapping",
)

COMMANDS = (
    Command(
        "demo",
        "dialogue:demo",
        results.demo,
        "Build a small corpus, run the baselines against silence, and write a report. "
        "It downloads nothing and needs no torch.",
        example="",
    ),
    Command(
        "run",
        "dialogue:run",
        results.run_or_sweep,
        "Ask a model UA-Bench's three questions about each clip, and score it. "
        "The same command resumes.\n\n"
        f"{_MODELS} With several models or configs, each pair goes into the folder "
        "OUT/CONFIG/MODEL, and --name is given once for each model.",
        example="dsp --control silence --out runs/dsp",
        repeated=("model", "config", "name"),
    ),
    Command(
        "ask",
        "dialogue:ask",
        results.answers,
        "Ask a model about your own recordings. Its first answer decides the second question.\n\n"
        + _MODELS,
        example="dsp hydrophone.wav --start 60",
    ),
    Command(
        "score",
        "scoring:score",
        results.run,
        "Score a run again from its predictions, or score predictions made elsewhere.",
        example="runs/dsp --json",
    ),
    Command(
        "build",
        "data:build",
        None,
        "Generate a corpus into the dataset folder. The same command resumes it.",
        example="ocean --scale 0.1",
    ),
    Command(
        "list",
        "data:list_configs",
        results.configs,
        "Show the configs in the dataset folder, and how to get the others.",
        example="--data ./uabench",
    ),
    Command(
        "report",
        "reports:write_report",
        results.report,
        "Turn runs into the papers' tables and figures.\n\n"
        "Without --out it prints Markdown, LaTeX or JSON, and only HTML goes to a file.",
        example="runs/dsp runs/duration --config replica-eval --out paper",
    ),
    Command(
        "show",
        "runs:Run.show",
        results.record,
        "Print one record's dialogue, and write the clip that the model heard.",
        example="runs/dsp lfm_000007_ch1 --out mistake.wav",
    ),
    Command(
        "compare",
        "reports:compare",
        results.comparison,
        "Test whether each run is better than the last one, on the same records or segments.",
        example="runs/dsp runs/duration",
    ),
    Command(
        "check",
        "models:check",
        results.check,
        "Test that audio and history reach a model, and estimate a run's time. "
        f"It exits with 1 if they do not.\n\n{_MODELS}",
        example="hf:Qwen/Qwen2-Audio-7B-Instruct",
    ),
    Command(
        "finetune",
        "models:finetune",
        results.training,
        "Train a model on the train split's dialogues. The same command resumes it.",
        example="small --out models/small",
    ),
    Command(
        "export",
        "models:export",
        results.exported,
        "Write training conversations in the messages format of transformers, with their clips.",
        example="replica-index --per-leaf 500 --explanations values --out conversations",
    ),
    Command(
        "lm-eval",
        "harness:lm_eval",
        None,
        "Run turns 1 and 2 under lm-evaluation-harness. "
        f"Options not listed here go to `lm-eval run`.\n\n{_MODELS}",
        example="dsp --tasks uabench,uabench_silence --log_samples --output_path logs",
        passes_on="harness_arguments",
    ),
    Command(
        "leaderboard",
        "hub:leaderboard",
        results.ranking,
        "Score every entry again from its predictions, and rank the valid ones.",
        example="me/uabench-results --data me/uabench --push --space me/board",
    ),
    Command(
        "import official",
        "data:import_dataset",
        None,
        "Import the UA-Bench authors' own clips and questions.",
        example="testset_export_v2.tar.gz",
        fixed={"dataset": "official"},
        only=("path", "name", "split_file", "audio_root", "overwrite", "workers", "data"),
        defaults={"name": defaults.OFFICIAL_NAME},
    ),
    *(
        Command(
            f"import {library.lower()}",
            "data:import_dataset",
            results.imported,
            f"Import {library}, as it was downloaded and unpacked.",
            example=f"downloads/{library}",
            fixed={"dataset": library.lower()},
            without=(*_FOR_OWN_RECORDINGS, *_FOR_AIS, "audio_root"),
            required=("path",),
        )
        for library in _LIBRARIES
    ),
    Command(
        "import table",
        "data:import_dataset",
        results.imported,
        "Import your own recordings, labelled by label files or by class folders.",
        example="recordings --labels labels.xlsx --name harbour",
        fixed={"dataset": "table"},
        without=(*_FOR_AIS, "audio_root"),
        required=("path", "name"),
    ),
    Command(
        "import ais",
        "data:import_dataset",
        results.imported,
        "Import your own timestamped recordings, labelled by an AIS log.\n\n"
        "In a table, --vessel-column names the MMSIs, --start-column the times and --label-column "
        "the ship types. The log's times are in UTC, unless they or --label-time-zone say not.",
        example="week-1 --log ais.csv --position 55.7,12.6 --radius-m 1000 --name week-1",
        fixed={"dataset": "ais"},
        without=(
            *("labels", "audio_root", "file_column", "end_column", "duration_column"),
            *("site_column", "recording_*", "ignore_columns", "keep_where"),
        ),
        required=("path", "name", "log", "position", "radius_m"),
    ),
    Command(
        "ships demo",
        "ship_experiments:demo",
        results.ships_demo,
        "Simulate four libraries, train on each, and report all twelve transfer directions.",
        example="",
    ),
    Command(
        "ships train",
        "ship_training:train",
        results.run,
        "Train a classifier and score it: by default the paper's ResNet-18. "
        f"The same command resumes.\n\n{_CLASSIFIERS} For several GPUs, start it with "
        "`accelerate launch -m uabench_hf ships train ...`.",
        example="shipsear --seeds 42,43,44 --out runs/shipsear",
    ),
    Command(
        "ships transfer",
        "ship_experiments:transfer",
        results.run,
        "Score every trained model on every other library.",
        example="runs/shipsear runs/vtuad --out runs/transfer",
        repeated=("model",),
    ),
    Command(
        "ships geometry",
        "ship_experiments:geometry",
        results.run,
        "Measure how far apart libraries and classes lie, with and without the DC offset.",
        example="shipsear vtuad --out runs/geometry",
    ),
    Command(
        "ships adapt",
        "ship_training:adapt",
        results.run,
        "Compare ways to adapt a model from one config to another: without the target's labels, "
        "or with a few labelled recordings (--shots).",
        example="vtuad shipsear --model probe:acoustic --shots 1,5 --out runs/shots",
    ),
    Command(
        "ships assess",
        "ship_training:assess",
        results.run,
        "Test whether a model works on your recordings, and train it for predict. It works if it "
        f"beats the best constant answer on recordings that it never heard.\n\n{_CLASSIFIERS}",
        example="my-harbour --with runs/shipsear --out runs/my-harbour",
    ),
    Command(
        "ships predict",
        "ship_labelling:predict",
        results.spans,
        "Label new recordings by time span, and list the passages. The same command resumes.",
        example="runs/my-harbour deployment --min-seconds 30 --reject",
        repeated=("model",),
    ),
    Command(
        "ships rebuild-vtuad",
        "rebuild:rebuild_vtuad",
        results.clip_totals,
        "Rebuild VTUAD from Ocean Networks Canada's audio and AIS logs.",
        example="onc --download --start 2016-05-09 --end 2016-05-10",
    ),
    Command(
        "push dataset",
        "hub:push_dataset",
        results.pushed,
        "Publish configs with a card. If audio may not be shared, only its split is uploaded.",
        example="me/uabench --config replica-eval --dry-run",
    ),
    Command(
        "push metric",
        "hub:push_metric",
        results.pushed,
        "Publish the metrics as the Spaces REPO and REPO-transfer, for evaluate.load.",
        example="me/uabench",
    ),
    Command(
        "push results",
        "hub:push_results",
        results.pushed,
        "Add runs to a leaderboard dataset, one file each, with their predictions.",
        example="runs/dsp --to me/uabench-results --pr",
    ),
)
