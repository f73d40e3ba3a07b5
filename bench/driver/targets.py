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
            yield Target(f"W1, TCP, {form}: p50 over askSync's",
                         ratio("w1", "p50_us", tcp, f"{TCP}, askSync"), most=1.1)
        yield Target(f"W1, same host, {form}: speed over TCP's", ratio("w1", "p50_us", tcp, same_host), least=4)
    yield Target("W1, TCP: CPU per call over gRPC's", ratio("w1", "cpu_us", f"{TCP}, askSync", "gRPC"), most=0.5)
    yield Target("W1, encrypted: speed over gRPC's", ratio("w1", "p50_us", "gRPC, TLS", ENCRYPTED), least=3)


def throughput_targets() -> Iterator[Target]:
    yield Target("W2, TCP: rate over gRPC's", ratio("w2", "rate", TCP, "gRPC"), least=25)
    yield Target("W2, TCP: CPU per call over gRPC's", ratio("w2", "cpu_us", TCP, "gRPC"), most=0.1)
    yield Target("W2, same host: rate over TCP's", ratio("w2", "rate", SAME_HOST, TCP), least=1.5)
    yield Target("W2, encrypted: rate over gRPC's", ratio("w2", "rate", ENCRYPTED, "gRPC, TLS"), least=10)
    yield Target("W2, TCP: rate while Prometheus scrapes, over the rate without",
                 ratio("w2", "rate", f"{TCP}, scraped 10 times a second", TCP), least=0.97)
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
        yield Target(f"W6, {link}: rate over Spark's",
                     ratio("w6", "rate", f"Baton, {link}", "Spark"), least=times_spark)
    yield Target("W4, encrypted: rate over gRPC's", ratio("w4", "rate", ENCRYPTED, "gRPC, TLS"), least=1)
    yield Target("W5, TCP, 256 per call: rate over Spark's",
                 ratio("w5", "rate", f"{TCP}, 256 per call", "Spark, 256 per call"), least=4.5)


def actor_targets() -> Iterator[Target]:
    yield Target("Local ask, endpoint to endpoint: µs",
                 quotient(lambda _: 1e6, figure("local", "Baton, endpoint to endpoint", "rate")), most=1)
    for condition in ("1 ms apart", "one core"):
        yield Target(f"Polling, {condition}: CPU per call over polling off's", ratio(
            "polling", "cpu_us", f"Baton, {condition}, polling on", f"Baton, {condition}, polling off"), most=1.2)
    for things, few, many in (("endpoints", "10,000", "100,000"), ("pending asks", "100,000", "1,000,000")):
        for cost, name in (("time", "each_us"), ("memory", "each_bytes")):
            yield Target(f"{many} {things}: {cost} each over that of {few}",
                         ratio("scale", name, f"Baton, {many} {things}", f"Baton, {few} {things}"), most=2)
    yield Target("Two computing endpoints: rate over one's",
                 ratio("heavy", "rate", "Baton, two endpoints", "Baton, one endpoint"), least=1.7)
    yield Target("An ask behind 200 blocked endpoints: ms", figure("blocked", "Baton", "each_us", 1e3), most=20)


def store_targets() -> Iterator[Target]:
    large = "Baton, 1,000,000 blocks"
    yield Target("1,000,000 blocks: seconds to open", figure("store", large, "open_seconds"), most=5)
    yield Target("1,000,000 blocks: rate over that of 1,000",
                 ratio("store", "rate", large, "Baton, 1,000 blocks"), least=0.8)
    for variant in ("TCP, W4", "same host, W4", "TCP, W6", "same host, W6"):
        yield Target(f"Ping beside {variant}: p99, ms", figure("beside", f"Baton, {variant}", "p99_us", 1e3), most=2)


def footprint_targets() -> Iterator[Target]:
    idle = "Baton, idle `baton serve`"
    yield Target("Idle server: MiB", figure("footprint", idle, "idle_bytes", 1 << 20), most=12)
    yield Target("Idle server with one client: % of a core",
                 figure("footprint", f"{idle} with one client", "idle_cpu", 0.01), most=0.1)
    yield Target("Idle connection: KiB",
                 figure("footprint", "Baton, server with 2,000 idle connections", "each_bytes", 1 << 10), most=8)
    yield Target("Hello client: seconds to compile",
                 figure("footprint", "Baton, compiling the hello client at -O2", "seconds"), most=3)


def shuffle_targets() -> Iterator[Target]:
    for name, size, cpu_share in (("shuffle-16k", "16 KiB", 0.333), ("shuffle-1m", "1 MiB", 1)):
        title = f"Shuffle service, {size}"
        yield Target(f"{title}: rate over Spark's", ratio(name, "rate", "Baton", "Spark"), least=1)
        yield Target(f"{title}: CPU over Spark's", ratio(name, "server_cpu_per_gb", "Baton", "Spark"), most=cpu_share)
        yield Target(f"{title}: peak memory, MiB", figure(name, "Baton", "server_peak_bytes", 1 << 20), most=20)
    yield Target("Shuffle service: ready in, ms", figure("shuffle-16k", "Baton", "ready_ms"), most=50)


TARGETS = [*latency_targets(), *throughput_targets(), *sorted(block_targets(), key=lambda target: target.title[:2]),
           *actor_targets(), *store_targets(), *footprint_targets(), *shuffle_targets()]


def verdicts(results: Results) -> Iterator[tuple[Target, float]]:
    """Each target whose rows were run, with its measured value."""
    for target in TARGETS:
        with suppress(KeyError):
            yield target, target.value(results)
