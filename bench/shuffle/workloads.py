"""Both services serve the same files to Spark's own client."""

import re
import time
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from driver import spark
from driver.launch import Command, Context, Figures, first_line, parse
from driver.model import Workload
from driver.units import size_name
from driver.workloads import Rows

# The server's CPU time comes in ticks of 10 ms.
LEAST_SECONDS = 8.0


def baton_service(context: Context) -> Command:
    return [context.build / "cli/baton", "shuffle-service", "--port", 0, "--root", context.scratch,
            "--state", context.scratch / "shuffle-state"]


def spark_service(context: Context) -> Command:
    return [*spark.java(context), "ShufflePeer", "serve"]


def peak_memory(pid: int) -> float:
    kibibytes = re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    return float(kibibytes[0]) * 1024


SERVICES = {"Baton": baton_service, "Spark": spark_service}


class SideBySide:
    """One client measures all the services in turns, for whichever row comes first."""

    def __init__(self, size: int) -> None:
        self.size = size
        self.unreported: dict[str, Figures] = {}

    def row(self, name: str, context: Context) -> Figures:
        if name not in self.unreported:
            self.unreported = self.measure(context)
        return self.unreported.pop(name)

    def measure(self, context: Context) -> dict[str, Figures]:
        client = [*spark.java(context), "ShuffleBench", context.scratch / f"shuffle-{self.size}", self.size,
                  spark.WARMUP_SECONDS, max(context.seconds, LEAST_SECONDS)]
        started: list[tuple[str, int, float]] = []
        figures: dict[str, Figures] = {}
        with ExitStack() as servers:
            for name, service in SERVICES.items():
                command = service(context)
                start = time.perf_counter()
                server = servers.enter_context(context.start(command))
                client += [re.findall(r"\d+", first_line(server))[-1], server.pid]
                started.append((name, server.pid, (time.perf_counter() - start) * 1e3))
            for (name, pid, ready_ms), line in zip(started, context.output(client).splitlines(), strict=True):
                figures[name] = parse(line) | {"ready_ms": ready_ms, "server_peak_bytes": peak_memory(pid)}
        return figures


def rows(size: int) -> Rows:
    together = SideBySide(size)
    return {name: partial(together.row, name) for name in SERVICES}


SHUFFLE = [
    Workload(name, f"External shuffle service: Spark's client fetches partitions of {size_name(size)}",
             ("bytes_per_second", "rate", "server_cpu_per_gb", "server_peak_bytes", "ready_ms"),
             rows(size), repeated=False)
    for name, size in (("shuffle-16k", 16 << 10), ("shuffle-1m", 1 << 20))]
