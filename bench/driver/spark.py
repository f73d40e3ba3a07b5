"""Runs Apache Spark's own RPC and block transfer classes."""

import re
from collections.abc import Callable

from .launch import ROOT, Command, Context, Figures, Measurement, first_line

# The JIT compiler needs this long to settle.
WARMUP_SECONDS = 5
LEAST_SECONDS = 2.0
# The quickest settings found: a heap that takes no page faults, regions that hold 1 MiB blocks, streamed uploads,
# and the direct buffers that Spark's own launcher opens to Netty.
JVM_OPTIONS = ["-Xms512m", "-Xmx512m", "-XX:+AlwaysPreTouch", "-XX:+UseG1GC", "-XX:G1HeapRegionSize=8m",
               "-Dpeer.stream=true", "-Dio.netty.tryReflectionSetAccessible=true",
               "--add-opens=java.base/java.nio=ALL-UNNAMED", "--add-opens=java.base/sun.nio.ch=ALL-UNNAMED"]


def java(context: Context) -> Command:
    """The command that starts a JVM on Spark's jars and the peers, which are compiled on first use."""
    home = context.output([ROOT / "test/spark/spark-home.sh"]).strip()
    jars, classes = f"{home}/jars/*", context.scratch / "classes"
    if not classes.exists():
        sources = [ROOT / "bench/peers/RpcBench.java", ROOT / "bench/shuffle/ShuffleBench.java",
                   *ROOT.glob("test/spark/*Peer.java")]
        context.output(["javac", "-proc:none", "-Xlint:all,-path,-classfile", "-Werror",
                        "-cp", jars, "-d", classes, *sources])
    return ["env", "SPARK_LOCAL_IP=127.0.0.1", "java", *JVM_OPTIONS, "-cp", f"{classes}:{jars}",
            f"-Dlog4j2.configurationFile={ROOT / 'bench/peers/log4j2.properties'}"]


def against_server(context: Context, server: Command, client: Callable[[str, int, float], Command]) -> Figures:
    """`client` makes its arguments from the server's port and process id and the seconds to measure."""
    with context.start([*java(context), *server]) as process:
        port = first_line(process).split()[-1]
        text = context.output([*java(context), *client(port, process.pid, max(context.seconds, LEAST_SECONDS))])
    return {name: float(value) for name, value in re.findall(r"(\S+)=([\d.]+)", text)}


def echo(callers: int) -> Measurement:
    return lambda context: against_server(
        context, ["RpcBench", "serve"],
        lambda port, pid, seconds: ["RpcBench", "ask", port, pid, callers, WARMUP_SECONDS, seconds])


def blocks(operation: str, size: int, per_round: int, store: str = "memory") -> Measurement:
    def run(context: Context) -> Figures:
        printed = against_server(
            context, [f"-Djava.io.tmpdir={context.scratch}", "SparkPeer", "serve", 0, store],
            lambda port, pid, seconds: [f"-Dpeer.serverPid={pid}", f"-Dpeer.warmup={WARMUP_SECONDS}", "SparkPeer",
                                        f"bench-{operation}", "127.0.0.1", port, size, per_round, seconds])
        cpu_seconds_per_byte = (printed["client_cpu_s/GB"] + printed["server_cpu_s/GB"]) / 1e9
        return {"rate": printed["blocks/s"], "bytes_per_second": printed["blocks/s"] * size,
                "cpu_us": cpu_seconds_per_byte * size * 1e6}
    return run
