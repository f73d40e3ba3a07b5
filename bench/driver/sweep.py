"""The wide sweep: sizes, shapes and conditions that the standard run does not cover."""

from collections.abc import Iterable

from . import command
from .launch import Settings, remote
from .model import Workload
from .units import size_name
from .workloads import CALLS, KIB, MIB, TCP, TRANSFERS, W1, W2, W4, W5, W6, Rows, baton

GIB = 1 << 30
MEMORY = ("client_peak_bytes", "server_peak_bytes")


def merged(parts: Iterable[Rows]) -> Rows:
    return {row: run for part in parts for row, run in part.items()}


def beside_grpc(program: str, settings: Settings, variant: str) -> Rows:
    return {**baton(program, settings, variant), f"gRPC, {variant}": remote("grpc", "call", **settings)}


def under(condition: Settings) -> Rows:
    return merged(beside_grpc(program, {**settings, **condition}, name)
                  for name, program, settings in (("W1", "rpc", W1), ("W2", "rpc", W2), ("W4", "blocks", W4)))


def over_long_link(name: str, program: str, settings: Settings) -> Rows:
    slow: Settings = {**settings, "delay": 0.005, "warmup": 1}
    return {f"Baton, {name}": remote(program, "call", **slow), f"gRPC, {name}": remote("grpc", "call", **slow)}


BLOCK_SIZES = {100: 64, 4 * KIB: 64, 256 * KIB: 16, 16 * MIB: 2, 256 * MIB: 1}
COMMAND_TRANSFERS: list[tuple[int, list[str]]] = [(KIB, []), (512 * MIB, []), (512 * MIB, ["--tcp-only"])]

SWEEP = [
    Workload("payloads", "Echo of a string, one outstanding", TRANSFERS, merged(
        beside_grpc("rpc", {**W1, "size": size}, size_name(size)) for size in (0, KIB, 64 * KIB, MIB, 64 * MIB))),
    Workload("shapes", "Echo of other types, one outstanding", CALLS, merged(
        baton("rpc", {"shape": shape, "size": size}, name) for shape, size, name in (
            ("buffer", MIB, "1 MiB Buffer"), ("buffer", 64 * MIB, "64 MiB Buffer"),
            ("records", 10, "10 nested structs"), ("records", 10_000, "10,000 nested structs"),
            ("map", 1000, "map of 1,000"), ("numbers", 1_000_000, "1,000,000 doubles")))),
    Workload("send", "Sends from one thread", ("bytes_per_second", "rate", "cpu_us"), merged(
        baton("rpc", {"size": size}, size_name(size), "send") for size in (64, 4 * KIB))),
    Workload("threads", "Threads in askSync on one ref", CALLS, merged(
        baton("rpc", {**W1, "callers": count}, f"{count} threads") for count in (2, 8, 64))),
    Workload("connections", "Connections with one call outstanding on each", (*CALLS, "server_peak_bytes"), merged(
        baton("rpc", {**W2, "callers": count, "connections": count}, f"{count:,}")
        for count in (1, 10, 100, 1000, 10_000))),
    Workload("fetch", "Fetches by block size", TRANSFERS, merged(
        baton("blocks", {**W4, "size": size, "callers": callers, "disk": disk},
              size_name(size) + (", from disk" if disk else ""))
        for size, callers in BLOCK_SIZES.items() for disk in (False, True))),
    Workload("upload", "Uploads by block size", TRANSFERS, merged(
        baton("blocks", {**W6, "size": size, "callers": callers, "disk": disk, "blocks": 2 * callers},
              size_name(size) + (", to disk" if disk else ""))
        for size, callers in BLOCK_SIZES.items() for disk in (False, True))),
    Workload("cold", "Every block of a store on disk, fetched once over TCP", ("bytes_per_second", "rate"), {
        f"Baton, {blocks:,} of {size_name(size)}, {'cold' if cold else 'cached'}":
            remote("blocks", "once", op="fetch", size=size, blocks=blocks, disk=True, cold=cold, **TCP)
        for size, blocks in ((16 * KIB, 8192), (MIB, 256)) for cold in (False, True)}, repeated=False),
    Workload("huge", "One block of 4 GiB, from disk to a file", ("bytes_per_second", *MEMORY), baton(
        "blocks", {"op": "fetch", "size": 4 * GIB, "disk": True, "to_file": True}, mode="once"), repeated=False),
    Workload("command", "The command, from start to exit, with a store on disk", ("seconds", "bytes_per_second"), {
        "baton ping": command.ping,
        **{" ".join(["baton", verb, *options]) + f", {size_name(size)}": command.transfer(verb, size, *options)
           for size, options in COMMAND_TRANSFERS for verb in ("put", "get")}}),
    Workload("one-core", "Both processes on one core", TRANSFERS, under({"one_core": True})),
    Workload("busy", "Every core busy with other work", TRANSFERS, under({"busy": True})),
    Workload("long-link", "A link with a round trip of 10 ms", TRANSFERS, merged([
        over_long_link("64 B echo, 4,096 outstanding", "rpc", {**W2, "callers": 4096}),
        over_long_link("fetch 16 KiB, 64 outstanding", "blocks", W5),
        over_long_link("fetch 256 MiB", "blocks", {**W4, "size": 256 * MIB, "callers": 1}),
        over_long_link("upload 256 MiB", "blocks", {**W6, "size": 256 * MIB, "callers": 1, "blocks": 1})])),
]
