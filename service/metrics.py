"""Prometheus metrics. No request can add a series: no label holds a name that a caller chose."""

from typing import get_args

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector, Summary

from remora.breaker import Harm
from remora.contract import Source, Task, UnmetReason

LATENCY_BUCKETS_S = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5)


class Metrics:
    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)

        def counter(name: str, text: str, *labels: str) -> Counter:
            return Counter(name, text, labels, namespace="remora", registry=self.registry)

        def gauge(name: str, text: str, *labels: str) -> Gauge:
            return Gauge(name, text, labels, namespace="remora", registry=self.registry)

        self.latency = Histogram(
            "remora_decision_seconds",
            "From a request's arrival to its answer.",
            ["task"],
            buckets=LATENCY_BUCKETS_S,
            registry=self.registry,
        )
        self.reward = Summary(
            "remora_reward", "Bit/s for muting, bits per joule for association.", ["task"], registry=self.registry
        )
        self.decisions = counter("decisions", "Decisions made; a repeated request makes none.", "task", "source")
        self.unmet = counter("unmet_ues", "UEs left without an assignment.", "task", "reason")
        self.unlogged = counter("unlogged_decisions", "Answers that left with `logged: false`.", "task")
        self.lost = counter("lost_decisions", "Unlogged decisions that will never reach the database.")
        self.feedback = counter("feedback", "Decisions that got their feedback.", "task")
        self.harmful_feedback = counter("harmful_feedback", "Feedback that showed harm.", "task", "cause")
        self.safe_baseline = counter("safe_baseline_answers", "Fallbacks because of lasting harm.", "task", "cause")
        self.model_errors = counter("model_errors", "Decisions in which a model raised an exception.", "task")
        self.busy = counter("busy_answers", "Calls answered 503: at start, under overload or without a database.")
        self.refused_models = counter("refused_models", "Promoted models that were corrupt or mismatched.")
        self.active_model = gauge("active_model", "1 for each model in service.", "network", "task", "name", "version")
        self.database_up = gauge("database_up", "1 while the database takes decisions.")

        for task in get_args(Task):  # A series that starts at its first event would hide that event from rate().
            for by_task in (self.latency, self.reward, self.unlogged, self.feedback, self.model_errors):
                by_task.labels(task)
            for source in get_args(Source):
                self.decisions.labels(task, source)
            for reason in get_args(UnmetReason):
                self.unmet.labels(task, reason)
            for cause in Harm:
                self.harmful_feedback.labels(task, cause)
                self.safe_baseline.labels(task, cause)
