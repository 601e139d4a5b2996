"""A whole splitter: test on the last day. One line in `SPLITTERS` makes it a name of --split."""

from uabench_hf.tasks.classification.splitters import Partition


def last_day(sources, seed):
    dated = [each for each in sources.segments if each.day]
    last = max(each.day for each in dated)
    train = [each for each in dated if each.day < last]
    return [Partition(train, test=[each for each in dated if each.day == last])]
