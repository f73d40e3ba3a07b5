"""Runs a benchmark's processes. Each program takes `MODE JSON` and prints its figures as one line of JSON."""

import json
import os
import select
import shlex
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from functools import cached_property
from http.client import HTTPConnection
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PATIENCE_SECONDS = 300

Command = Sequence[object]
Figures = dict[str, float]
Settings = dict[str, object]


class MeasurementError(Exception):
    """A program failed, so its row has no figures."""


@dataclass
class Context:
    """What all the measurements of one run share."""

    build: Path
    scratch: Path
    seconds: float
    overrides: Settings
    verbose: bool

    def command(self, program: str, mode: str, settings: Settings) -> Command:
        return [self.build / f"bench/bench_{program}", mode, json.dumps(settings)]

    @contextmanager
    def start(self, command: Command) -> Iterator["subprocess.Popen[str]"]:
        """Keeps a process running for the length of a `with` block."""
        words = [str(word) for word in command]
        if self.verbose:
            print(shlex.join(words), file=sys.stderr)
        try:
            process = subprocess.Popen(words, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True)
        except OSError as error:
            raise MeasurementError(error) from error
        with process:
            try:
                yield process
            finally:
                process.kill()

    def output(self, command: Command) -> str:
        with self.start(command) as process:
            try:
                text, _ = process.communicate(timeout=PATIENCE_SECONDS + self.seconds)
            except subprocess.TimeoutExpired as error:
                raise MeasurementError(f"{command[0]} did not finish") from error
            if process.returncode != 0:
                raise MeasurementError(f"{command[0]} ended with status {process.returncode}")
            return text

    @cached_property
    def credentials(self) -> Settings:
        key, certificate = self.scratch / "key.pem", self.scratch / "certificate.pem"
        self.output(["openssl", "ecparam", "-genkey", "-noout", "-name", "prime256v1", "-out", key])
        self.output(["openssl", "req", "-x509", "-key", key, "-out", certificate, "-subj", "/CN=bench",
                     "-addext", "subjectAltName=IP:127.0.0.1"])
        return {"key": key.read_text(), "certificate": certificate.read_text(), "secret": os.urandom(32).hex()}

    @contextmanager
    def conditions(self, row: Settings) -> Iterator[Settings]:
        """Completes a row's settings, and brings about `one_core` or `busy` for the processes started meanwhile."""
        settings: Settings = {"seconds": self.seconds, "warmup": self.seconds / 3, **row, **self.overrides}
        if settings.get("encrypted"):
            settings |= self.credentials
        with ExitStack() as stack:
            settings["directory"] = stack.enter_context(tempfile.TemporaryDirectory(dir=self.scratch))
            cores = sorted(os.sched_getaffinity(0))
            if settings.get("one_core"):
                os.sched_setaffinity(0, cores[:1])
                stack.callback(os.sched_setaffinity, 0, cores)
            for _ in cores if settings.get("busy") else []:
                stack.enter_context(self.start(["sha256sum", "/dev/zero"]))
            yield settings


Measurement = Callable[[Context], Figures]


def first_line(process: "subprocess.Popen[str]") -> str:
    assert process.stdout is not None
    ready, _, _ = select.select([process.stdout], [], [], PATIENCE_SECONDS)
    line = process.stdout.readline() if ready else ""
    if not line:
        raise MeasurementError("the server did not start")
    return line


def parse(line: str) -> Figures:
    return {name: float(value) for name, value in json.loads(line).items()}


@contextmanager
def scraping(port: int, period: float) -> Iterator[None]:
    """Reads a Prometheus endpoint, as its server would, for the length of a `with` block."""
    done = threading.Event()

    def scrape() -> None:
        while not done.wait(period):
            with closing(HTTPConnection("127.0.0.1", port, timeout=PATIENCE_SECONDS)) as connection:
                connection.request("GET", "/metrics")
                if b"baton_" not in connection.getresponse().read():
                    raise MeasurementError("a scrape returned no metrics")

    with ThreadPoolExecutor() as pool:
        scraper = pool.submit(scrape)
        try:
            yield
        finally:
            done.set()
        scraper.result()


def alone(program: str, mode: str, **row: object) -> Measurement:
    """A program that needs no server."""
    def run(context: Context) -> Figures:
        with context.conditions(row) as settings:
            return parse(context.output(context.command(program, mode, settings)))
    return run


def remote(program: str, mode: str = "call", **row: object) -> Measurement:
    """A client and its own fresh server, with a proxy between them if the row has a `delay`."""
    def run(context: Context) -> Figures:
        with context.conditions(row) as settings, ExitStack() as stack:
            server = stack.enter_context(context.start(context.command(program, "serve", settings)))
            started = parse(first_line(server))
            settings |= {"port": started["port"], "server_pid": server.pid}
            if settings.get("delay"):
                proxy = stack.enter_context(context.start(context.command("delay", "serve", settings)))
                settings |= parse(first_line(proxy))
            if "metrics_port" in started:
                stack.enter_context(scraping(int(started["metrics_port"]), float(str(settings["scrape_every"]))))
            measured = parse(context.output(context.command(program, mode, settings)))
        return started | measured
    return run
