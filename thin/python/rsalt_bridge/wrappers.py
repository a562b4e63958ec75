"""Runs a site's SSH wrappers on the controller. Their `__salt__` reaches the host."""

from __future__ import annotations

import inspect
import sys
from typing import Any, Dict

from .channel import HostError
from .plain import Loader, Plain
from .runtime import Failure, Function, Runtime


class Dunder(Dict[str, Any]):
    """Salt's dunders are proxies, and `value()` gives the data behind one."""

    def value(self) -> dict[str, Any]:
        return dict(self)


class Functions(Loader):
    def value(self) -> Functions:
        return self


def on_host(runtime: Runtime, name: str) -> Function:
    def call(*args: Any, **kwargs: Any) -> Any:
        try:
            return runtime.channel.ask("call_host", name, args, kwargs)
        except HostError as error:
            # A wrapper that has imported Salt's exceptions may be waiting for one.
            exceptions = sys.modules.get("salt.exceptions")
            if exceptions is None:
                raise
            raise exceptions.CommandExecutionError(str(error)) from None

    return call


def wrapper(runtime: Runtime, request: dict[str, Any]) -> Any:
    """Modules are read afresh for each call, so none keeps anything of another host."""
    site = Plain(runtime.channel, runtime.setup)
    site.load(request["opts"], Dunder(request["grains"]), Dunder(request["pillar"]))
    site.loaders["wrapper"] = Functions(site, "wrapper", lambda it: on_host(site, it))
    site.dunders.update(
        __salt__=site.loaders["wrapper"],
        __opts__=Dunder(site.dunders["__opts__"], __master_opts__=request["opts"]),
        __context__=runtime.context.setdefault("rsalt.wrappers", Dunder()),
    )
    name, kwargs = request["function"], request["kwargs"]
    function = site.find("wrapper", name)
    if kwargs.get("test") and "test" not in inspect.signature(function).parameters:
        raise Failure(f"{name} has no dry run, so with test=True it was not run")
    return function(*request["args"], **kwargs)
