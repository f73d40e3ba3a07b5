"""The standard run."""

from . import spark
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
        **baton("rpc", W2), **peers(W2), "Spark": spark.echo(128), **encrypted("rpc", W2),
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
]
