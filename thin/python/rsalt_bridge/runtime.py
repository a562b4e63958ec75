"""What the two ways to load modules have in common."""

from __future__ import annotations

import abc
import os
from typing import Any, Callable

from .channel import Channel

Function = Callable[..., Any]


class Missing(Exception):
    """There is no such function. The text says why."""


class Failure(Exception):
    """An error whose text says all, so that it needs no traceback."""


class Runtime(abc.ABC):
    def __init__(self, channel: Channel, setup: dict[str, Any]) -> None:
        self.channel = channel
        self.setup = setup
        self.natives = frozenset(setup["natives"])
        self.context: dict[str, Any] = {}

    def site_folder(self, kind: str) -> str:
        return os.path.join(self.setup["site"], kind)

    def native(self, name: str) -> Function:
        def call(*args: Any, **kwargs: Any) -> Any:
            return self.channel.ask("call", name, args, kwargs)

        return call

    @abc.abstractmethod
    def load(self, opts: dict[str, Any], grains: Any, pillar: Any) -> None:
        """Forgets the loaded modules. The next ones see this data."""

    @abc.abstractmethod
    def find(self, kind: str, name: str) -> Function:
        """A function of `modules`, `states`, `pillar`, `sdb` or `tops`. Raises `Missing`."""

    @abc.abstractmethod
    def hook(self, name: str) -> Function | None:
        """A function such as `mod_watch` of a state module that is loaded."""

    @abc.abstractmethod
    def call_state(self, name: str, low: dict[str, Any], dunders: Any) -> Any:
        """Calls a state with the arguments that it takes from its low chunk."""

    @abc.abstractmethod
    def grain_functions(self) -> dict[str, Function]:
        """Those of the site's `_grains`."""

    @abc.abstractmethod
    def render(self, name: str, data: Any, path: str, request: Any) -> Any:
        """One renderer of a `#!` line. `path` is a file with the text."""

    @abc.abstractmethod
    def template(self, engine: str, path: str, variables: dict[str, Any]) -> Any:
        """The content of a managed file."""

    @abc.abstractmethod
    def is_expected(self, error: BaseException) -> bool:
        """Whether modules raise this kind of error to report a failure."""
