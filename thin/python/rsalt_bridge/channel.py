"""Talks to salt-call: one line of JSON for each message, on a socket that arrives as stdin."""

from __future__ import annotations

import base64
import datetime
import json
import os
import threading
from collections.abc import Iterator, Mapping, MappingView, Sequence
from collections.abc import Set as AbstractSet
from typing import Any

# A dict with this key stands for what JSON lacks: bytes, or keys that are not text.
TAG = "\0"


class HostError(Exception):
    """salt-call could not do what it was asked."""


def packed(value: Any) -> Any:
    if value is None or isinstance(value, (bool, int, float)):
        return value
    if isinstance(value, str):
        return value.encode("utf-8", "replace").decode()
    if isinstance(value, (bytes, bytearray)):
        return {TAG: base64.b64encode(value).decode()}
    if isinstance(value, Mapping):
        if all(isinstance(key, str) and key != TAG for key in value):
            return {packed(key): packed(item) for key, item in value.items()}
        return {TAG: [[packed(key), packed(item)] for key, item in value.items()]}
    if isinstance(value, (Sequence, MappingView, Iterator)):
        items: Any = value
        return [packed(item) for item in items]
    if isinstance(value, AbstractSet):
        return [packed(item) for item in sorted(value, key=str)]
    if isinstance(value, (datetime.date, datetime.time)):
        return value.isoformat()
    return packed(str(value))


def unpacked(entries: dict[str, Any]) -> Any:
    inner = entries.get(TAG)
    if inner is None:
        return entries
    if isinstance(inner, str):
        return base64.b64decode(inner)
    return {tuple(key) if isinstance(key, list) else key: item for key, item in inner}


class Channel:
    def __init__(self) -> None:
        """Takes the socket off stdin, where a module or its children could read it."""
        self.descriptor = os.dup(0)
        self.lines = os.fdopen(self.descriptor, "rb")
        self.output = os.fdopen(os.dup(0), "wb")
        self.turn = threading.Lock()
        self.owner = os.getpid()
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)

    def receive(self) -> Any:
        line = self.lines.readline()
        if not line:
            raise EOFError
        return json.loads(line, object_hook=unpacked)

    def send(self, message: dict[str, Any]) -> None:
        line = json.dumps(packed(message)).encode() + b"\n"
        self.output.write(line)
        self.output.flush()

    def ask(self, question: str, *args: Any) -> Any:
        if os.getpid() != self.owner:
            raise HostError("a forked process cannot reach salt-call")
        with self.turn:
            self.send({"ask": question, "args": args})
            answer = self.receive()
        if "error" in answer:
            raise HostError(answer["error"])
        return answer["value"]
