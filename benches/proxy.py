"""A TCP proxy on loopback that delays and counts what passes."""

import queue
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from typing import Literal

from .hosts import Host

End = Literal["controller", "host"]


@dataclass
class Traffic:
    one_way_seconds: float = 0
    bytes_to_host: int = 0
    bytes_from_host: int = 0
    # The longest chain of crossings, each sent after the last arrived, to reach each end.
    crossings: dict[End, int] = field(
        default_factory=lambda: {"controller": 0, "host": 0}
    )

    @property
    def round_trips(self) -> int:
        return (self.crossings["controller"] + 1) // 2

    def arrive(self, at: End, crossings: int) -> None:
        self.crossings[at] = max(self.crossings[at], crossings)


@dataclass(frozen=True)
class Piece:
    data: bytes
    due: float
    crossings: int


class Proxy:
    """`host` is the same host, reached through the proxy."""

    def __init__(self, host: Host) -> None:
        self._traffic = Traffic()
        self._port = host.port
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.host = replace(host, port=self._listener.getsockname()[1])
        in_background(self._accept)

    @contextmanager
    def delaying(self, round_trip_seconds: float) -> Iterator[Traffic]:
        """Delays and counts the connections that are made meanwhile."""
        self._traffic = Traffic(round_trip_seconds / 2)
        yield self._traffic
        self._traffic = Traffic()

    def close(self) -> None:
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self) -> None:
        with suppress(OSError):
            while True:
                client = self._listener.accept()[0]
                in_background(relay, client, self._port, self._traffic)


def relay(client: socket.socket, port: int, traffic: Traffic) -> None:
    # TCP's handshake. Its third crossing carries the client's first words.
    crossings = traffic.crossings["controller"] + 3
    time.sleep(3 * traffic.one_way_seconds)
    traffic.arrive("host", crossings)
    with client, socket.create_connection(("127.0.0.1", port)) as server:
        first = receive(client, socket.MSG_DONTWAIT)
        traffic.bytes_to_host += len(first)
        server.sendall(first)
        upload = in_background(carry, client, server, "host", traffic)
        carry(server, client, "controller", traffic)
        upload.join()


def carry(
    source: socket.socket, sink: socket.socket, to: End, traffic: Traffic
) -> None:
    in_flight: queue.SimpleQueue[Piece] = queue.SimpleQueue()
    delivery = in_background(deliver, in_flight, sink, to, traffic)
    while True:
        data = receive(source)
        if to == "host":
            traffic.bytes_to_host += len(data)
        else:
            traffic.bytes_from_host += len(data)
        crossings = traffic.crossings["controller" if to == "host" else "host"] + 1
        due = time.monotonic() + traffic.one_way_seconds
        in_flight.put(Piece(data, due, crossings))
        if not data:
            return delivery.join()


def receive(source: socket.socket, flags: int = 0) -> bytes:
    try:
        data = source.recv(1 << 16, flags)
        # A delayed ACK of ours would be taken for part of a round trip.
        source.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)
    except OSError:
        return b""
    return data


def deliver(
    in_flight: queue.SimpleQueue[Piece], sink: socket.socket, to: End, traffic: Traffic
) -> None:
    with suppress(OSError):
        sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while True:
            piece = in_flight.get()
            time.sleep(max(0, piece.due - time.monotonic()))
            if not piece.data:
                return sink.shutdown(socket.SHUT_WR)
            traffic.arrive(to, piece.crossings)
            sink.sendall(piece.data)


def in_background(work: Callable[..., None], *arguments: object) -> threading.Thread:
    thread = threading.Thread(target=work, args=arguments, daemon=True)
    thread.start()
    return thread
