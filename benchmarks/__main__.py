"""Run benchmark topics, and rewrite their sections of docs/benchmarks.md."""

import argparse
import os
import platform
import re
import warnings
from importlib import import_module
from importlib.metadata import version
from pathlib import Path

from weighup.numerics.simd import REGISTER_BYTES
from weighup.numerics.threads import thread_count

TOPICS = [
    "savings",
    "quantities",
    "guards",
    "false_alarms",
    "intervals",
    "returning",
    "histories",
    "effects",
    "effect_intervals",
    "experiments",
    "commands",
    "interfaces",
    "large_tables",
    "decisions",
    "service",
    "monitoring",
    "exports",
    "logistic",
    "least_squares",
    "lasso",
    "families",
    "survival",
    "bayes",
    "neighbors",
    "margins",
    "structure",
    "ratings",
    "purchases",
    "rankings",
    "links",
    "transducer",
    "sequential",
    "forecasts",
    "forecast_speed",
    "trading",
    "trees",
    "networks",
    "encoders",
    "media",
    "surface",
    "volume",
]
#: Their peers need an environment of their own, as each one's file says. They run only if named.
ON_REQUEST = {
    "transducer",
    "savings",
    "quantities",
    "histories",
    "effects",
    "survival",
    "forecasts",
    "forecast_speed",
    "media",
}
PAGE = Path(__file__).parents[1] / "docs" / "benchmarks.md"
INTRODUCTION = """# Benchmarks

`make bench TOPICS=logistic` writes one section of this page, and `make bench` all those whose peers
need no environment of their own. In a race,
answers are compared first, and each peer gets the loosest of its settings that reaches the answer,
and the quicker of one thread and all. weighup and the fastest such peer then run in turn, through
their public interfaces, with warm caches, and a task of a few milliseconds is timed over several
calls in a row. The ratio is the median of the peer's time over weighup's, so above 1 weighup is
faster. Ratios move by up to a third between runs on this shared machine.

Where a target is missed, profiles mostly show one of three causes. On a small table, or for a
single query, the time goes to Python between the kernels. A plain prediction and a dense MDP are
bound by reading memory, as the peer is. A linear fit always forms the Hessian that its uncertainty
needs, unless that is very large, and the peer's solver forms none.
"""


def machine():
    info = Path("/proc/cpuinfo")
    found = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    libraries = ", ".join(f"{name} {version(name)}" for name in ("scikit-learn", "lightgbm"))
    return (
        f"Measured on {thread_count()} cores of {found[1] if found else platform.machine()} with "
        f"{8 * REGISTER_BYTES}-bit vectors, Python {platform.python_version()}, {libraries}."
    )


def section(topic):
    module = import_module(f"benchmarks.{topic}")
    title, method = module.__doc__.strip().split("\n\n", 1)
    measured = machine()  # beforehand, since a Dask cluster sets this process's thread limit to 1
    lines = []
    for row in module.table():
        lines.append("| " + " | ".join(row) + " |")
        print(lines[-1], flush=True)
    lines.insert(1, "|" + "---|" * len(row))
    return "\n\n".join([f"## {title}", method, "\n".join(lines), measured]) + "\n"


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("topics", nargs="*", metavar="TOPIC", help=f"any of {', '.join(TOPICS)}")
    topics = parser.parse_args().topics or [topic for topic in TOPICS if topic not in ON_REQUEST]
    if unknown := set(topics) - set(TOPICS):
        parser.error(f"no such topic: {', '.join(unknown)}")
    warnings.simplefilter("ignore")  # peers warn at the loose settings that they are offered
    os.environ["PYTHONWARNINGS"] = "ignore"
    for topic in topics:
        text = section(topic)
        parts = re.split(r"\n<!-- (\w+) -->\n", PAGE.read_text() if PAGE.exists() else "")
        sections = dict(zip(parts[1::2], parts[2::2], strict=True)) | {topic: text}
        kept = [f"\n<!-- {name} -->\n{sections[name]}" for name in TOPICS if name in sections]
        PAGE.write_text(INTRODUCTION + "".join(kept))


if __name__ == "__main__":  # a cluster's workers import this file
    main()
