"""Kills, stops, restarts, partitions and delays nodes while they call each other and move blocks. Start it by run.sh.

The nodes check calls and bytes themselves (node.cpp). This keeps what must outlive them, the list of acknowledged
blocks, and compares their memory and descriptors before and after. The seed fixes the faults, not the threads' timing.
"""

import argparse
import collections
import contextlib
import os
import queue
import random
import signal
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path
from typing import NoReturn

from network import Host, Network, Weather

PATIENCE = 120
RECOVERY = 20
CONNECTIONS = 12  # Of one node: two lanes each way with three peers.
HEAP_SLACK = 4 << 20
RESIDENT_SLACK = 16 << 20
FAULTS = ["kill", "partition", "stop", "delay", "restart", "one-way partition", "brief stop", "loss"]

violations: list[str] = []
totals: collections.Counter[str] = collections.Counter()


class Node:
    """One place in the cluster, through all the processes that fill it."""

    def __init__(self, number: int, host: Host) -> None:
        self.name = f"{host.address}:{7000 + number}"
        self.host = host
        self.command: list[str] = []
        self.owned: set[str] = set()  # "PEER ID" of each acknowledged upload that it has not begun to remove.
        self.baseline: dict[str, int] = {}

    def start(self, seed: int) -> None:
        self._process = subprocess.Popen([*self.host.enter, *self.command, str(seed)], text=True, bufsize=1,
                                         stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self._answers: queue.Queue[str] = queue.Queue()
        self._listener = threading.Thread(target=self._listen, daemon=True)
        self._listener.start()
        for block in sorted(self.owned):
            self.ask(f"own {block}")
        self.ask("work")

    def _listen(self) -> None:
        assert self._process.stdout
        for line in self._process.stdout:
            word, _, rest = line.strip().partition(" ")
            if word == "stored":
                self.owned.add(rest)
            elif word == "removing":
                self.owned.discard(rest)
            elif word == "counts":
                totals.update(figures(rest))
            elif word == "answer":
                self._answers.put(rest)
            else:
                violations.append(f"{self.name}: {line.strip()}")
        self._answers.put("ended")

    def ask(self, command: str) -> dict[str, int]:
        assert self._process.stdin
        print(command, file=self._process.stdin)
        try:
            answer = self._answers.get(timeout=PATIENCE)
        except queue.Empty:
            fail(f"{self.name} did not finish '{command}': something never ended")
        if answer == "ended":
            fail(f"{self.name} ended by itself with status {self._process.wait()}")
        return figures(answer)

    def signal(self, number: int) -> None:
        self._process.send_signal(number)

    def end(self, number: int) -> None:
        self.signal(number)
        status = self._process.wait(PATIENCE)
        self._listener.join()
        if status != (0 if number == signal.SIGTERM else -number):
            fail(f"{self.name} ended with status {status}")

    def usage(self) -> dict[str, int]:
        process = Path(f"/proc/{self._process.pid}")
        resident = int((process / "statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE")
        files = []
        for link in (process / "fd").iterdir():
            with contextlib.suppress(FileNotFoundError):  # It has just been closed.
                files.append(os.readlink(link))
        usage = self.ask("usage")
        # Those of the store's log follow what has been written, and a lane without work is not reconnected.
        others = sum("/log/" not in file for file in files) - usage["connections"]
        return {**usage, "resident": resident, "other-descriptors": others}


def figures(text: str) -> dict[str, int]:
    return {name: int(value) for name, value in (word.split("=") for word in text.split())}


def fail(reason: str) -> NoReturn:
    sys.exit("\n".join([*violations[:20], f"chaos FAIL: {reason}"]))


def inflict(fault: str, nodes: list[Node], network: Network, dice: random.Random) -> None:
    """One fault, from its start to its healing. Node 0 is never ended, so that any leak piles up in it."""
    span = dice.uniform(0.8, 1.8)  # Around the nodes' heartbeatTimeout.
    one, other = (host.address for host in dice.sample(network.hosts, 2))
    if fault in ("kill", "restart"):
        node = dice.choice(nodes[1:])
        node.end(signal.SIGKILL if fault == "kill" else signal.SIGTERM)
        time.sleep(dice.choice([0, span / 3]))
        node.start(dice.getrandbits(63))
    elif fault in ("stop", "brief stop"):
        node = dice.choice(nodes)
        node.signal(signal.SIGSTOP)
        time.sleep(span if fault == "stop" else span / 8)
        node.signal(signal.SIGCONT)
    else:
        network.weather = {
            "partition": Weather(blocked=frozenset({(one, other), (other, one)})),
            "one-way partition": Weather(blocked=frozenset({(one, other)})),
            "delay": Weather(delay=dice.uniform(0.01, 0.15), jitter=0.005),
            "loss": Weather(loss=0.05),
        }[fault]
        if dice.random() < 0.3:
            inflict("kill", nodes, network, dice)
        time.sleep(span)
        network.weather = Weather()


def settle(nodes: list[Node]) -> None:
    """Has every call end, and every acknowledged block fetched and compared."""
    for command in ("rest", "verify"):
        for node in nodes:
            node.ask(command)


def excess(node: Node) -> dict[str, tuple[int, int]]:
    slack = collections.defaultdict(int, heap=HEAP_SLACK, resident=RESIDENT_SLACK)
    return {name: (node.baseline[name], now) for name, now in node.usage().items()
            if now > node.baseline[name] + slack[name]}


def run(options: argparse.Namespace, folder: Path) -> None:
    dice = random.Random(options.seed)
    network = Network(3, options.seed)
    # Two nodes share a host, and so talk through shared memory.
    nodes = [Node(number, network.hosts[number % 3]) for number in range(4)]
    for node in nodes:
        peers = ",".join(peer.name for peer in nodes if peer is not node)
        node.command = [options.node, node.name, peers, str(folder / node.name), str(options.pace)]
        node.start(dice.getrandbits(63))
    end = time.monotonic() + PATIENCE
    while min(len(node.owned) for node in nodes) < 15 and not violations:
        if time.monotonic() > end:
            fail(f"the nodes did not get going: {dict(totals)}")
        time.sleep(0.1)
    settle(nodes)
    for node in nodes:
        node.baseline = {**node.usage(), "connections": CONNECTIONS}
    for node in nodes:
        node.ask("work")

    faults: collections.Counter[str] = collections.Counter()
    end = time.monotonic() + options.seconds
    while time.monotonic() < end and not violations:
        for fault in dice.sample(FAULTS, len(FAULTS)):
            if options.verbose:
                print(f"{time.strftime('%T')} {fault}", flush=True)
            inflict(fault, nodes, network, dice)
            faults[fault] += 1
            time.sleep(dice.uniform(0.1, 0.6))

    settle(nodes)
    end = time.monotonic() + RECOVERY
    while (left := {node.name: more for node in nodes if (more := excess(node))}) and not violations:
        if time.monotonic() > end:
            fail(f"not back to baseline (before, after): {left}")
        time.sleep(0.25)
    for node in nodes:
        print(node.name, " ".join(f"{name} {node.baseline[name]}->{now}" for name, now in node.usage().items()))
    for node in nodes:
        node.end(signal.SIGTERM)
    print("faults:", dict(sorted(faults.items())), "\nwork:", dict(sorted(totals.items())))
    if violations:
        fail(f"{len(violations)} promises broken with --seed {options.seed}")
    if idle := [name for name in ("answered", "failed", "uploaded", "fetched", "verified") if not totals[name]]:
        fail(f"nothing was {idle[0]}, so the run proves nothing")
    print("chaos PASS")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--node", required=True, help="the chaos_node program")
    parser.add_argument("--seconds", type=float, default=10, help="inflict rounds of faults for at least this long")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--pace", type=float, default=0.01, help="seconds between a node's bursts of calls")
    parser.add_argument("--verbose", action="store_true", help="name each fault as it begins")
    options = parser.parse_args()
    if os.getpid() != 1:
        parser.error("start it by run.sh, which gives it namespaces of its own")
    signal.signal(signal.SIGTERM, lambda *_: fail("terminated"))  # The first process of a namespace has no default.
    with tempfile.TemporaryDirectory(prefix="baton-chaos-", ignore_cleanup_errors=True) as folder:
        run(options, Path(folder))


if __name__ == "__main__":
    main()
