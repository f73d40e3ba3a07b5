"""Measures what users meet outside a program: the `baton` command and the compiler."""

import os
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from .launch import ROOT, Command, Context, Figures, Measurement, Settings, first_line, parse


def timed(context: Context, command: Command) -> float:
    start = time.perf_counter()
    context.output(command)
    return time.perf_counter() - start


@contextmanager
def serving(context: Context, *options: object) -> Iterator[tuple[str, "subprocess.Popen[str]"]]:
    """`baton serve`, and its HOST:PORT."""
    with context.start([context.build / "cli/baton", "serve", "--port", 0, *options]) as server:
        yield first_line(server).split()[-1], server


def idle_server(unused: bool) -> Measurement:
    def run(context: Context) -> Figures:
        with serving(context) as (address, server):
            settings: Settings = {"port": int(address.rpartition(":")[2]), "server_pid": server.pid,
                                  "seconds": context.seconds, "unused": unused}
            return parse(context.output(context.command("rpc", "idle", settings)))
    return run


def compile_hello(context: Context) -> Figures:
    includes = [f"-I{path}" for path in (ROOT / "include", *ROOT.glob("*/include"))]
    source = ROOT / "samples/hello_client.cpp"
    return {"seconds": timed(context, ["g++", "-std=c++20", "-O2", *includes, "-c", source, "-o", os.devnull])}


def ping(context: Context) -> Figures:
    with serving(context) as (address, _):
        return {"seconds": timed(context, [context.build / "cli/baton", "ping", address])}


def transfer(verb: str, size: int, *options: str) -> Measurement:
    """The whole life of one `baton put` or `baton get`, with a store on disk."""
    def run(context: Context) -> Figures:
        with context.conditions({}) as settings:
            folder = Path(str(settings["directory"]))
            piece = os.urandom(min(size, 1 << 20))
            with (folder / "source").open("wb") as source:
                source.writelines(piece for _ in range(size // len(piece)))
                os.fsync(source)
            with serving(context, "--dir", folder / "store") as (address, _):
                baton = context.build / "cli/baton"
                seconds = timed(context, [baton, "put", address, "block", folder / "source", *options])
                if verb == "get":
                    seconds = timed(context, [baton, "get", address, "block", folder / "copy", *options])
        return {"seconds": seconds, "bytes_per_second": size / seconds}
    return run
