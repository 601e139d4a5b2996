"""The published libraries that `uabench import` knows."""

from uabench_hf.dataset_scripts.ships import deepship, oceanship, qiandaoear22, shipsear, vtuad

LOADERS = {
    script.LIBRARY.name: script.LIBRARY
    for script in (oceanship, qiandaoear22, vtuad, shipsear, deepship)
}
