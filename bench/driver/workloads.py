"""The standard run."""

from . import command, spark
from .launch import Measurement, Settings, alone, remote
from .model import Workload

KIB = 1 << 10
MIB = 1 << 20

CALLS = ("p50_us", "p99_us", "rate", "cpu_us")
TRANSFERS = ("bytes_per_second", *CALLS)

TCP: Settings = {"tcp_only": True}
LINKS: dict[str, Settings] = {"TCP": TCP, "same host": {}}

W1: Settings = {"op": "echo", "size": 64}
W2: Settings = {**W1, "callers": 128, "form": "callback"}
W3: Settings = {**W1, "callers": 64, "connections": 64, "form": "callback"}
W4: Settings = {"op": "fetch", "size": MIB, "callers": 8}
W5: Settings = {"op": "fetch", "size": 16 * KIB, "callers": 64}
W6: Settings = {"op": "upload", "size": MIB, "callers": 8}
POLLING_CONDITIONS: dict[str, Settings] = {
    "flat out": {}, "1 ms apart": {"pause": 0.001}, "one core": {"one_core": True}}

Rows = dict[str, Measurement]


def baton(program: str, settings: Settings, variant: str = "", mode: str = "call") -> Rows:
    """A row for each link."""
    suffix = f", {variant}" if variant else ""
    return {f"Baton, {link}{suffix}": remote(program, mode, **settings, **how) for link, how in LINKS.items()}


def peers(settings: Settings) -> Rows:
    return {"gRPC": remote("grpc", "call", **settings), "Cap'n Proto": remote("capnp", "call", **settings),
            "CAF": remote("caf", "call", **settings)}


def encrypted(program: str, settings: Settings) -> Rows:
    return {"Baton, TCP, encrypted": remote(program, "call", **settings, **TCP, encrypted=True),
            "gRPC, TLS": remote("grpc", "call", **settings, encrypted=True)}


def stream_ceilings(settings: Settings) -> Rows:
    return {"Ceiling, TCP": alone("ceiling", "stream", **settings),
            "Ceiling, TCP, sendfile": alone("ceiling", "stream", **settings, sendfile=True)}


STANDARD = [
    Workload("w1", "W1: 64 B echo, one outstanding", CALLS, {
        **baton("rpc", W1, "askSync"),
        **baton("rpc", {**W1, "form": "callback"}, "callback"),
        **baton("rpc", {**W1, "form": "coroutine"}, "coroutine"),
        **peers(W1), "Spark": spark.echo(1), **encrypted("rpc", W1),
        "Ceiling, TCP": alone("ceiling", "stream", **W1),
        "Ceiling, shared memory": alone("ceiling", "shared-echo", **W1)}),
    Workload("w2", "W2: 64 B echo, 128 outstanding", CALLS, {
        **baton("rpc", W2),
        "Baton, TCP, scraped 10 times a second": remote("rpc", "call", **W2, **TCP, scrape_every=0.1),
        **peers(W2), "Spark": spark.echo(128), **encrypted("rpc", W2),
        "Ceiling, TCP": alone("ceiling", "stream", **W2)}),
    Workload("w3", "W3: 64 B echo, 64 connections with one outstanding on each", CALLS, {
        **baton("rpc", W3), **peers(W3), "Ceiling, TCP": alone("ceiling", "connections", **W3)}),
    Workload("w4", "W4: fetch 1 MiB blocks, 8 outstanding", TRANSFERS, {
        **baton("blocks", W4), **baton("blocks", {**W4, "disk": True}, "from disk"), **peers(W4),
        "Spark": spark.blocks("fetch", MIB, 32), "Spark, from disk": spark.blocks("fetch", MIB, 32, "file"),
        **encrypted("blocks", W4), **stream_ceilings(W4),
        "Ceiling, shared memory": alone("ceiling", "shared-blocks", op="fetch", size=MIB)}),
    Workload("w5", "W5: fetch 16 KiB blocks, 64 outstanding", TRANSFERS, {
        **baton("blocks", W5), **baton("blocks", {**W5, "callers": 2, "batch": 256}, "256 per call"), **peers(W5),
        "Spark, 256 per call": spark.blocks("fetch", 16 * KIB, 256), **stream_ceilings(W5)}),
    Workload("w6", "W6: upload 1 MiB blocks to memory, 8 outstanding", TRANSFERS, {
        **baton("blocks", W6), **peers(W6), "Spark": spark.blocks("upload", MIB, 8)}),
    Workload("local", "Asks within one process", CALLS, {
        "Baton, endpoint to endpoint": alone("actors", "local", sample_every=17),
        "Baton, askSync from main": alone("actors", "local", sample_every=17, from_main=True)}),
    Workload("polling", "What polling costs: W1 over TCP", CALLS, {
        f"Baton, {name}, polling {'off' if off else 'on'}": remote("rpc", "call", **W1, **TCP, **how, no_polling=off)
        for name, how in POLLING_CONDITIONS.items() for off in (False, True)}),
    Workload("scale", "Many endpoints, each set up, asked and stopped; many asks pending at once",
             ("each_us", "each_bytes"), {
                 **{f"Baton, {count:,} endpoints": alone("actors", "endpoints", endpoints=count)
                    for count in (10_000, 100_000)},
                 **{f"Baton, {count:,} pending asks": remote("actors", "pending", asks=count)
                    for count in (100_000, 1_000_000)}}, repeated=False),
    Workload("crowd", "W1 over TCP on one of many open connections", CALLS, {
        f"Baton, {count:,} open": remote("rpc", "call", **W1, **TCP, connections=count)
        for count in (1, 10_000)}, repeated=False),
    Workload("heavy", "Handlers that compute for 1 ms", ("rate",), {
        "Baton, one endpoint": remote("actors", "heavy", endpoints=1),
        "Baton, two endpoints": remote("actors", "heavy", endpoints=2)}),
    Workload("blocked", "An ask right behind the messages that block 200 endpoints", ("each_us",), {
        "Baton": remote("actors", "blocked", endpoints=200)}),
    Workload("store", "Random fetches of 100 B blocks from disk over TCP, 64 outstanding", ("open_seconds", *CALLS), {
        f"Baton, {count:,} blocks": remote("blocks", "call", op="fetch", size=100, callers=64, blocks=count, disk=True,
                                           **TCP) for count in (1000, 1_000_000)}, repeated=False),
    Workload("durable", "Uploads of 4 KiB to disk over TCP, each synced before it is acknowledged", CALLS, {
        f"Baton, {count} outstanding": remote("blocks", "call", op="upload", size=4 * KIB, callers=count, disk=True,
                                              blocks=1 << 30, **TCP) for count in (1, 64)}),
    Workload("beside", "The latency of pings beside a saturating transfer", ("bytes_per_second", "p50_us", "p99_us"), {
        **baton("blocks", {**W4, "pings": True}, "W4"), **baton("blocks", {**W6, "pings": True}, "W6")}),
    Workload("footprint", "Footprint", ("idle_bytes", "each_bytes", "idle_cpu", "seconds"), {
        "Baton, idle `baton serve`": command.idle_server(unused=True),
        "Baton, idle `baton serve` with one client": command.idle_server(unused=False),
        "Baton, server with 2,000 idle connections": remote("rpc", "idle", connections=2000),
        "Baton, compiling the hello client at -O2": command.compile_hello}, repeated=False),
]
