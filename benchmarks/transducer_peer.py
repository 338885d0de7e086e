"""Phonetisaurus, the peer of `benchmarks.transducer`, in an environment of its own.

    python -m venv peer && peer/bin/pip install phonetisaurus
    PATH=$PWD/peer/bin:$PATH python benchmarks/transducer_peer.py TASK.json ANSWERS.json

TASK has the training `pairs` and the new `words`. ANSWERS gets each word's phonemes, and the
seconds of CPU and of the clock that it took to fit and to decode. It imports nothing of weighup.
"""

import json
import os
import sys
import tempfile
import time
from pathlib import Path

import phonetisaurus


def measured(run):
    """The result of a call, and its seconds, with those of the programs that it starts."""
    cpu, clock = sum(os.times()[:4]), time.perf_counter()
    result = run()
    return result, {"cpu": sum(os.times()[:4]) - cpu, "clock": time.perf_counter() - clock}


if __name__ == "__main__":
    task = json.loads(Path(sys.argv[1]).read_text())
    lexicon = {}
    for word, phonemes in task["pairs"]:
        lexicon.setdefault(word, []).append(phonemes)
    with tempfile.TemporaryDirectory() as folder:
        model = Path(folder, "model.fst")
        _, fitting = measured(lambda: phonetisaurus.train(lexicon, model))
        answers, decoding = measured(lambda: dict(phonetisaurus.predict(task["words"], model)))
    Path(sys.argv[2]).write_text(
        json.dumps({"answers": answers, "fit": fitting, "decode": decoding})
    )
