"""Defaults that the commands and the Python functions share. It imports nothing heavy."""

SEED = 42

CORPUS_RECIPE = "replica"
ENGINE = "eigenray"
OFFICIAL_NAME = "official"

AIS_MARGIN_M = 2_000
AIS_OUTAGE_MINUTES = 3  # even a moored ship reports this often
REBUILD_FOLDER = "vtuad-rebuild"
RADIUS_KM = 4
MAX_RADIUS_KM = 10
MIN_VESSEL_MINUTES = 2
MIN_BACKGROUND_MINUTES = 30
VALIDATION_DIALOGUES = 260

DIALOGUE_SPLIT = "test"
DECODER = "strict"
CHOOSE = "reply"
MAX_NEW_TOKENS = 256
ASK_SECONDS = 30.0
DEMO_FOLDER = "runs/demo"

SHIP_MODEL = "resnet"
ASSESSED_MODEL = "probe:acoustic"
RECIPE = "tuned-sqrt"
BACKBONE = "microsoft/resnet-18"
MAPPING = "paper"
ASSESS_MAPPING = "auto"
ADAPT_SEEDS = (42, 43, 44)
DRAWS = 10
CORAL_WEIGHT = 10.0
MMD_WEIGHT = 1.0
SHIPS_DEMO_FOLDER = "runs/ships-demo"
PREDICTIONS_FOLDER = "predictions"
