"""Hosts in network namespaces, joined by a wire that delays, loses and blocks their packets.

Each host has a TUN device whose other end is here. That needs no queueing discipline, which many kernels leave out.
"""

import fcntl
import heapq
import itertools
import os
import random
import select
import socket
import struct
import subprocess
import threading
import time
from dataclasses import dataclass, field

TUNSETIFF = 0x400454CA
IFF_TUN_WITHOUT_HEADERS = 0x1001


@dataclass(frozen=True)
class Weather:
    """What the wire does to packets."""

    delay: float = 0
    jitter: float = 0
    loss: float = 0
    blocked: frozenset[tuple[str, str]] = field(default_factory=frozenset)  # Pairs of source and destination.


class Host:
    def __init__(self, number: int) -> None:
        self.address = f"192.0.2.{number}"
        # It holds the namespace, and says when that exists.
        self._holder = subprocess.Popen(["unshare", "--net", "sh", "-c", "echo; exec sleep infinity"],
                                        stdout=subprocess.PIPE)
        assert self._holder.stdout and self._holder.stdout.readline()
        self.enter = ["nsenter", "--net", "--target", str(self._holder.pid)]
        device = f"wire{number}"
        self.wire = os.open("/dev/net/tun", os.O_RDWR)
        fcntl.ioctl(self.wire, TUNSETIFF, struct.pack("16sH22x", device.encode(), IFF_TUN_WITHOUT_HEADERS))
        subprocess.run(["ip", "link", "set", device, "netns", str(self._holder.pid)], check=True)
        setup = f"link set lo up\naddress add {self.address}/24 dev {device}\nlink set {device} mtu 32000 up\n"
        subprocess.run([*self.enter, "ip", "-batch", "-"], input=setup, text=True, check=True)


class Network:
    def __init__(self, hosts: int, seed: int) -> None:
        self.hosts = [Host(number + 1) for number in range(hosts)]
        self.weather = Weather()
        self._random = random.Random(seed)
        threading.Thread(target=self._carry, daemon=True).start()

    def _carry(self) -> None:
        wires = {host.address: host.wire for host in self.hosts}
        travelling: list[tuple[float, int, int, bytes]] = []
        order = itertools.count()
        while True:
            wait = max(0.0, travelling[0][0] - time.monotonic()) if travelling else None
            for wire in select.select(list(wires.values()), [], [], wait)[0]:
                packet, weather = os.read(wire, 65536), self.weather
                ends = socket.inet_ntoa(packet[12:16]), socket.inet_ntoa(packet[16:20])
                if ends[1] in wires and ends not in weather.blocked and self._random.random() >= weather.loss:
                    due = time.monotonic() + weather.delay + self._random.random() * weather.jitter
                    heapq.heappush(travelling, (due, next(order), wires[ends[1]], packet))
            while travelling and travelling[0][0] <= time.monotonic():
                os.write(*heapq.heappop(travelling)[2:])
