"""Counts for Prometheus. Labels are the model's own names, and never a case's contents."""

from typing import Any

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, generate_latest
from prometheus_client.multiprocess import MultiProcessCollector

from weighup.service.bodies import Record

_SECONDS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1.0, 5.0)


class Metrics:
    """With several workers, each counts in a file of the folder `PROMETHEUS_MULTIPROC_DIR`."""

    def __init__(self, workers: int) -> None:
        self.registry = CollectorRegistry()
        own = self.registry if workers == 1 else None
        if workers > 1:
            MultiProcessCollector(self.registry)
        self._requests = Counter(
            "weighup_requests", "Requests that were answered.", ["path", "status"], registry=own
        )
        self._seconds = Histogram(
            "weighup_request_seconds", "Time to answer.", ["path"], buckets=_SECONDS, registry=own
        )
        self._decisions = Counter(
            "weighup_decisions", "Cases that were decided.", ["model_id", "action"], registry=own
        )
        self.outcomes = Counter("weighup_outcomes", "Late outcomes that came.", registry=own)
        self.model_refused = Gauge(
            "weighup_model_file_refused",
            "1 while the model file is not the one in service.",
            registry=own,
            multiprocess_mode="mostrecent",
        )
        self.shifted_columns = Gauge(
            "weighup_shifted_columns",
            "Columns in which the recent cases are unlike the training data.",
            registry=own,
            multiprocess_mode="mostrecent",
        )
        self._children: dict[tuple, Any] = {}

    def _child(self, metric: Any, *labels: Any) -> Any:
        """The library takes longer to find a labelled metric than to count in it."""
        child = self._children.get((metric, labels))
        if child is None:
            child = self._children[metric, labels] = metric.labels(*labels)
        return child

    def count_request(self, path: str, status: int, seconds: float) -> None:
        self._child(self._requests, path, status).inc()
        self._child(self._seconds, path).observe(seconds)

    def count_decisions(self, answers: list[Record]) -> None:
        for answer in answers:
            action = answer["action"]
            if not isinstance(action, str):  # a quantity would tell of its case
                action = "" if action is None else "quantity"
            self._child(self._decisions, answer["model_id"], action).inc()

    def text(self) -> bytes:
        return generate_latest(self.registry)
