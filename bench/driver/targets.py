"""What Baton aims for. A speed is a ratio within one run, since absolute figures drift with the machine."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass

from .model import Results

Value = Callable[[Results], float]

TCP, SAME_HOST, ENCRYPTED = "Baton, TCP", "Baton, same host", "Baton, TCP, encrypted"
CEILING = "Ceiling, TCP"


@dataclass(frozen=True)
class Target:
    title: str
    value: Value
    least: float | None = None
    most: float | None = None

    def met(self, value: float) -> bool:
        return (self.least is None or value >= self.least) and (self.most is None or value <= self.most)

    def demand(self) -> str:
        return f"≥ {self.least:g}" if self.least is not None else f"≤ {self.most:g}"


def figure(workload: str, row: str, name: str, unit: float = 1) -> Value:
    return lambda results: results.medians(workload)[row][name] / unit


def quotient(above: Value, below: Value) -> Value:
    return lambda results: above(results) / below(results)


def ratio(workload: str, name: str, row: str, *others: str) -> Value:
    """A row's figure over the highest of the others'."""
    return quotient(figure(workload, row, name),
                    lambda results: max(results.medians(workload)[other][name] for other in others))


def latency_targets() -> Iterator[Target]:
    for form in ("askSync", "callback", "coroutine"):
        tcp, same_host = f"{TCP}, {form}", f"{SAME_HOST}, {form}"
        yield Target(f"W1, TCP, {form}: p50 over the ceiling's", ratio("w1", "p50_us", tcp, CEILING), most=1.5)
        yield Target(f"W1, TCP, {form}: speed over gRPC's", ratio("w1", "p50_us", "gRPC", tcp), least=5)
        yield Target(f"W1, TCP, {form}: p99 over p50",
                     quotient(figure("w1", tcp, "p99_us"), figure("w1", tcp, "p50_us")), most=3)
        if form != "askSync":
            yield Target(f"W1, TCP, {form}: p50 over askSync's", ratio("w1", "p50_us", tcp, f"{TCP}, askSync"), most=1.1)
        yield Target(f"W1, same host, {form}: speed over TCP's", ratio("w1", "p50_us", tcp, same_host), least=4)
    yield Target("W1, TCP: CPU per call over gRPC's", ratio("w1", "cpu_us", f"{TCP}, askSync", "gRPC"), most=0.5)
    yield Target("W1, encrypted: speed over gRPC's", ratio("w1", "p50_us", "gRPC, TLS", ENCRYPTED), least=3)


def throughput_targets() -> Iterator[Target]:
    yield Target("W2, TCP: rate over gRPC's", ratio("w2", "rate", TCP, "gRPC"), least=25)
    yield Target("W2, TCP: CPU per call over gRPC's", ratio("w2", "cpu_us", TCP, "gRPC"), most=0.1)
    yield Target("W2, same host: rate over TCP's", ratio("w2", "rate", SAME_HOST, TCP), least=1.5)
    yield Target("W2, encrypted: rate over gRPC's", ratio("w2", "rate", ENCRYPTED, "gRPC, TLS"), least=10)
    yield Target("W3, TCP: rate over gRPC's", ratio("w3", "rate", TCP, "gRPC"), least=2)
    yield Target("W3, same host: rate over TCP's", ratio("w3", "rate", SAME_HOST, TCP), least=4)


def block_targets() -> Iterator[Target]:
    for link, share, times_spark in (("TCP", 0.9, 3), ("same host", 2.5, 6)):
        for variant in (link, f"{link}, from disk"):
            yield Target(f"W4, {variant}: rate over the better TCP ceiling",
                         ratio("w4", "rate", f"Baton, {variant}", CEILING, f"{CEILING}, sendfile"), least=share)
        for variant in (link, f"{link}, 256 per call"):
            yield Target(f"W5, {variant}: rate over the TCP ceiling",
                         ratio("w5", "rate", f"Baton, {variant}", CEILING), least=share)
        yield Target(f"W6, {link}: rate over Spark's", ratio("w6", "rate", f"Baton, {link}", "Spark"), least=times_spark)
    yield Target("W4, encrypted: rate over gRPC's", ratio("w4", "rate", ENCRYPTED, "gRPC, TLS"), least=1)
    yield Target("W5, TCP, 256 per call: rate over Spark's",
                 ratio("w5", "rate", f"{TCP}, 256 per call", "Spark, 256 per call"), least=4.5)


TARGETS = [*latency_targets(), *throughput_targets(), *sorted(block_targets(), key=lambda target: target.title[:2])]


def verdicts(results: Results) -> Iterator[tuple[Target, float]]:
    """Each target whose rows were run, with its measured value."""
    for target in TARGETS:
        with suppress(KeyError):
            yield target, target.value(results)
