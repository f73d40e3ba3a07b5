"""Both services serve the same files to Spark's own client."""

import re
import time
from collections.abc import Callable
from pathlib import Path

from driver import spark
from driver.launch import Command, Context, Figures, Measurement, first_line, parse
from driver.model import Workload
from driver.units import size_name

# The server's CPU time comes in ticks of 10 ms.
LEAST_SECONDS = 3.0


def baton_service(context: Context) -> Command:
    return [context.build / "cli/baton", "shuffle-service", "--port", 0, "--root", context.scratch,
            "--state", context.scratch / "shuffle-state"]


def spark_service(context: Context) -> Command:
    return [*spark.java(context), "ShufflePeer", "serve"]


def peak_memory(pid: int) -> float:
    kibibytes = re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    return float(kibibytes[0]) * 1024


def fetching(service: Callable[[Context], Command], size: int) -> Measurement:
    def run(context: Context) -> Figures:
        command = service(context)
        start = time.perf_counter()
        with context.start(command) as server:
            port = re.findall(r"\d+", first_line(server))[-1]
            ready_ms = (time.perf_counter() - start) * 1e3
            figures = parse(context.output([
                *spark.java(context), "ShuffleBench", port, server.pid, context.scratch / f"shuffle-{size}", size,
                spark.WARMUP_SECONDS, max(context.seconds, LEAST_SECONDS)]))
            return figures | {"ready_ms": ready_ms, "server_peak_bytes": peak_memory(server.pid)}
    return run


SHUFFLE = [
    Workload(name, f"External shuffle service: Spark's client fetches partitions of {size_name(size)}",
             ("bytes_per_second", "rate", "server_cpu_per_gb", "server_peak_bytes", "ready_ms"),
             {"Baton": fetching(baton_service, size), "Spark": fetching(spark_service, size)}, repeated=False)
    for name, size in (("shuffle-16k", 16 << 10), ("shuffle-1m", 1 << 20))]
