from dataclasses import replace

import numpy as np

from weighup.data.source import Block
from weighup.dataset.cases import Cases
from weighup.dataset.splits import forward_splits


def test_a_forward_split_learns_only_what_was_known_when_its_period_began():
    time = np.arange(1000.0) // 5
    rows = Block(None, np.arange(1000.0) % 2, np.ones(1000))
    cases = replace(Cases.of(np.arange(1000.0)[None], rows, None, time), known_after=7)
    splits = forward_splits(cases)
    assert len(splits) == 5
    for split in splits:
        assert cases.time[split.train].max() + 7 == cases.time[split.test].min()
        assert cases.time[split.pilot].max() + 7 == cases.time[split.tuning].min()
