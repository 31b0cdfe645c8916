"""The probe port: liveness, readiness and Prometheus metrics, in plain HTTP whatever the other ports need.

It shows no bets. Labels hold only calls, codes, reasons and served tables, so their number is bounded.
"""

import time
from collections.abc import Collection, Iterator
from functools import cache
from importlib.metadata import version
from typing import Any

from prometheus_client import (
    CONTENT_TYPE_LATEST,
    CollectorRegistry,
    Counter,
    Histogram,
    Info,
    ProcessCollector,
    disable_created_metrics,
    generate_latest,
)
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route

from baccarat.api.calls import Call
from baccarat.api.dispatch import Attempt
from baccarat.api.observe.logs import Logs
from baccarat.base.refusals import Cause
from baccarat.house.chores import Chores
from baccarat.house.house import House
from baccarat.house.witnesses.calling import WitnessHealth, WitnessState

_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10)
_FAULTS = ("UNAVAILABLE", "RESOURCE_EXHAUSTED", "DATA_LOSS", "INTERNAL")
_SLIP = "PlayRounds.slip"


class Readiness:
    """`chores` supervises the replica's own background tasks, as the house does its."""

    def __init__(self, house: House) -> None:
        self._house, self.chores = house, Chores()
        self.draining = False

    @property
    def fault(self) -> str | None:
        """Why this replica should get no traffic. The details, such as hosts, are for the log."""
        if self.draining:
            return "draining"
        health = self._house.health
        return self.fatal or ("halted" if health.halted else "no writable database" if health.unfit else None)

    @property
    def fatal(self) -> str | None:
        """Why this replica should be restarted."""
        return "a background task has stopped" if self._house.health.task_stopped or self.chores.stopped else None


def probe_app(readiness: Readiness, registry: CollectorRegistry) -> Starlette:
    # Coroutines, so that an answer shows that the event loop turns.
    async def live(request: Request) -> Response:
        return PlainTextResponse(f"{readiness.fatal or 'alive'}\n", 503 if readiness.fatal else 200)

    async def ready(request: Request) -> Response:
        fault = readiness.fault
        return PlainTextResponse(f"{fault or 'ready'}\n", 503 if fault else 200)

    async def metrics(request: Request) -> Response:
        return Response(generate_latest(registry), media_type=CONTENT_TYPE_LATEST)

    # With and without the slash, since Starlette's redirect would lead out of a proxy's prefix.
    answers = {"/livez": live, "/readyz": ready, "/metrics": metrics}
    app = Starlette(routes=[Route(path + end, answer) for path, answer in answers.items() for end in ("", "/")])
    app.router.redirect_slashes = False
    return app


class Metrics:
    def __init__(self, house: House, served: Collection[Call], readiness: Readiness, logs: Logs) -> None:
        disable_created_metrics()  # type: ignore[no-untyped-call]
        self._house, self._readiness, self._logs = house, readiness, logs
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        Info("baccarat_build", "The release.", registry=registry).info({"version": version("baccarat-service")})
        about = "Calls ended. Each slip of a PlayRounds call that is refused counts too, as PlayRounds.slip."
        calls = Counter("baccarat_calls", about, ["call", "code", "reason"], registry=registry)
        seconds = Histogram("baccarat_call_seconds", "Time to answer.", ["call"], buckets=_SECONDS, registry=registry)
        self._calls, self._seconds = cache(calls.labels), cache(seconds.labels)
        self._totals = {table_id: [0, 0, 0] for table_id in house.tables}
        # A series that starts at zero shows its first increase to alerts.
        for name in (_SLIP, *(call.name for call in served)):
            for cause in Cause:
                if cause.code in _FAULTS:
                    self._calls(name, cause.code, cause.name)
        for call in served:
            self._calls(call.name, "OK", "")
            if not call.streams:
                self._seconds(call.name)
        registry.register(self)

    def observe(self, attempt: Attempt) -> None:
        name, reason = attempt.call.name, attempt.refusal.cause.name if attempt.refusal else ""
        # A token that is over its own rate gets another reason, so that it does not raise the alert for overload.
        if attempt.refusal and attempt.refusal.cause is Cause.OVERLOADED:
            reason = attempt.refusal.details.get("limit", reason)
        self._calls(name, attempt.code, reason).inc()
        if not attempt.call.streams:
            self._seconds(name).observe(time.monotonic() - attempt.started)
        if attempt.response is None:
            return
        if name == "PlayRound":
            self._count_round(attempt.response)
        elif name == "PlayRounds":
            for result in attempt.response.results:
                if result.HasField("round"):
                    self._count_round(result)
                else:
                    reason = result.refusal.reason
                    self._calls(_SLIP, Cause[reason].code, reason).inc()

    def collect(self) -> Iterator[Metric]:
        for index, (name, about) in enumerate(
            [("rounds", "Rounds dealt and answered"), ("staked", "Their stakes"), ("returned", "What they returned")]
        ):
            family = CounterMetricFamily(f"baccarat_{name}", f"{about}. Reports have exact figures.", labels=["table"])
            for table_id, totals in self._totals.items():
                family.add_metric([table_id], totals[index])
            yield family
        health = self._house.health
        for name, about, value in (
            ("ready", "1 while this replica takes play.", self._readiness.fault is None),
            ("halted", "1 while the database's log is behind what this replica has seen.", health.halted),
            ("sealing_lag_seconds", "Time since this replica last left nothing unsealed.", health.sealing_lag_seconds),
            ("log_records", "The size of the newest checkpoint.", health.log_size),
            ("queued_slips", "Slips and other writes that wait for a transaction.", health.queued),
            ("workers_down", "Citus workers that this replica cannot seal for.", health.workers_down),
            ("wallet_down", "1 while the operator's wallet answers no bet.", health.wallet_down),
            ("wallet_misconfigured", "Tables that the wallet may not be set up for.", health.wallet_misconfigured),
            ("wallet_frozen", "1 from a recovery until the wallet is reconciled.", health.wallet_backlog.frozen),
            ("wallet_unfinished", "Wagers that are open or in the outbox.", health.wallet_backlog.unfinished),
            ("wallet_stuck", "Those that keep failing, or that nobody sends.", health.wallet_backlog.stuck),
        ):
            yield GaugeMetricFamily(f"baccarat_{name}", about, float(value))
        if health.witnesses:
            yield from _witness_metrics(health.witnesses)
        yield CounterMetricFamily("baccarat_dropped_log_lines", "Lines that nobody read.", self._logs.dropped)

    def _count_round(self, result: Any) -> None:
        if not result.repeated:
            played = result.round
            totals = self._totals[played.table_id]
            totals[0] += 1
            totals[1] += played.total_staked
            totals[2] += played.total_returned


def _witness_metrics(health: WitnessHealth) -> Iterator[Metric]:
    about = "The age of the newest checkpoint that the quorum has cosigned."
    yield GaugeMetricFamily("baccarat_witness_quorum_age_seconds", about, health.quorum_age_seconds)
    yield GaugeMetricFamily("baccarat_witnessed_records", "The size of that checkpoint.", health.witnessed_size)
    about = "The least time between checkpoints that --witness-calls-per-day allows."
    yield GaugeMetricFamily("baccarat_witness_interval_seconds", about, health.interval_seconds)
    for state, about in (
        (WitnessState.FORKED, "1 while the witness refuses the log as not extending what it has cosigned."),
        (WitnessState.FAILING, "1 while the witness does not cosign for another reason."),
    ):
        family = GaugeMetricFamily(f"baccarat_witness_{state}", about, labels=["witness"])
        for name, found in health.states.items():
            family.add_metric([name], float(found is state))
        yield family
