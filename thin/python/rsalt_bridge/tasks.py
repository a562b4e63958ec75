"""All that salt-call may ask for. Each function takes the request and returns the answer."""

from __future__ import annotations

import inspect
import io
import os
import tempfile
import traceback
from typing import Any

from .runtime import Function, Missing, Runtime
from .wrappers import wrapper


def takes_all(function: Function) -> bool:
    parameters = inspect.signature(function).parameters.values()
    return any(it.kind is it.VAR_KEYWORD for it in parameters)


def describe(runtime: Runtime, request: dict[str, Any]) -> Any:
    function = runtime.find("modules", request["name"])
    return {
        "parameters": list(inspect.signature(function).parameters),
        "takes_all": takes_all(function),
        "doc": function.__doc__ or "",
    }


def call(runtime: Runtime, request: dict[str, Any]) -> Any:
    function = runtime.find("modules", request["name"])
    kwargs = request["kwargs"]
    if takes_all(function):
        kwargs.update(request["published"])
    runtime.context.pop("retcode", None)
    value = function(*request["args"], **kwargs)
    return {"return": value, "retcode": runtime.context.get("retcode", 0)}


def state(runtime: Runtime, request: dict[str, Any]) -> Any:
    low = request["low"]
    family = low["state"]
    runtime.find("states", request["name"])
    if low["fun"] == "mod_watch" and runtime.hook(f"{family}.mod_watch") is None:
        raise Missing(f"'{family}.mod_watch' is not available.")
    prepared = runtime.context.setdefault("rsalt.mod_init", set())
    prepare = runtime.hook(f"{family}.mod_init")
    if prepare and family not in prepared and prepare(low):
        prepared.add(family)
    dunders = {
        "__env__": request["saltenv"],
        "__instance_id__": request["instance"],
        "__low__": low,
        "__lowstate__": request["lowstate"],
        "__running__": {},
        "__user__": request["user"],
    }
    return runtime.call_state(f"{family}.{low['fun']}", low, dunders)


def grains(runtime: Runtime, request: dict[str, Any]) -> Any:
    found: dict[str, Any] = {}
    for name, function in runtime.grain_functions().items():
        known = {"grains": {**request["grains"], **found}, "proxy": None}
        wanted = inspect.signature(function).parameters
        try:
            more = function(**{key: known[key] for key in known if key in wanted})
        except (Exception, SystemExit):  # noqa: BLE001 - a site's code
            cause = traceback.format_exc().splitlines()[-1]
            runtime.channel.ask("warn", f"The grains of {name} are missing: {cause}")
            continue
        if isinstance(more, dict):
            found.update(more)
    return found


def source_file(folder: str, request: dict[str, Any]) -> str:
    """Salt works out `slspath` and its kin from the end of this path."""
    path = os.path.join(folder, os.path.normpath("/" + request["path"]).lstrip("/"))
    os.makedirs(os.path.dirname(path), exist_ok=True)
    with open(path, "w", encoding="utf-8", newline="") as file:
        file.write(request["text"])
    return path


def render(runtime: Runtime, request: dict[str, Any]) -> Any:
    data = request.get("data", io.StringIO(request["text"]))
    with tempfile.TemporaryDirectory(dir=runtime.setup["site"]) as folder:
        path = source_file(folder, request)
        made = runtime.render(request["name"], data, path, request)
    return made.getvalue() if isinstance(made, io.StringIO) else made


def template(runtime: Runtime, request: dict[str, Any]) -> Any:
    variables = {"saltenv": request["saltenv"], **request["variables"]}
    if request["name"] == "py":
        variables["context"] = request["variables"]
    with tempfile.TemporaryDirectory(dir=runtime.setup["site"]) as folder:
        path = source_file(folder, request)
        return runtime.template(request["name"], path, variables)


def ext_pillar(runtime: Runtime, request: dict[str, Any]) -> Any:
    function = runtime.find("pillar", f"{request['name']}.ext_pillar")
    minion_id, pillar = request["opts"]["id"], request["pillar"]
    return function(minion_id, pillar, *request["args"], **request["kwargs"])


def sdb(runtime: Runtime, request: dict[str, Any]) -> Any:
    function = runtime.find("sdb", f"{request['name']}.get")
    return function(request["key"], profile=request["profile"])


def tops(runtime: Runtime, request: dict[str, Any]) -> Any:
    function = runtime.find("tops", f"{request['name']}.top")
    opts = dict(request["opts"], grains=request["grains"])
    return function(opts=opts, grains=request["grains"])


TASKS = {
    task.__name__: task
    for task in (describe, call, state, grains, render, template)
    + (ext_pillar, sdb, tops, wrapper)
}
