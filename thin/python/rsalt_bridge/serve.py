"""Answers salt-call's requests until it hangs up."""

from __future__ import annotations

import contextlib
import importlib
import importlib.util
import logging
import os
import select
import shutil
import site
import sys
import threading
import traceback
import warnings
from collections.abc import Iterator
from typing import Any

from .channel import Channel, HostError
from .plain import Plain
from .runtime import Failure, Missing, Runtime
from .tasks import TASKS

# What Salt's modules remember of a host, which a native state may have changed since.
CACHES = ("pkg.", "user.", "group.", "shadow.", "service.", "systemd.")
# The parts of a request that modules are loaded with.
LOADED_WITH = ("opts", "grains", "pillar", "reloads")


def start(channel: Channel) -> Runtime:
    setup = channel.receive()
    try:
        if importlib.util.find_spec("salt") is None:
            bundle = channel.ask("bundle")
            if bundle is None:
                channel.send({"value": {"no_salt": setup["no_salt"]}})
                return Plain(channel, setup)
            sys.path.insert(0, bundle)
        salted = importlib.import_module(".salted", __package__)
        runtime: Runtime = salted.Salted(channel, setup)
    except (Exception, SystemExit) as error:  # noqa: BLE001 - any Salt, on any Python
        version = sys.version.split()[0]
        cause = f"Salt does not load on {sys.executable} ({version}): {error!r}"
        setup["no_salt"] = str(error) if isinstance(error, HostError) else cause
        channel.send({"value": {"no_salt": setup["no_salt"]}})
        return Plain(channel, setup)
    channel.send({"value": {"salt": salted.VERSION}})
    return runtime


def refresh(runtime: Runtime, kept: dict[str, Any], changed: dict[str, Any]) -> None:
    """salt-call sends the large parts of a request only when they change."""
    before = dict(kept)
    kept.update(changed)
    if "environ" in changed:
        for name in before.get("environ", {}).keys() - kept["environ"].keys():
            os.environ.pop(name, None)
        os.environ.update(kept["environ"])
    if kept["opts"]["id"] != before.get("opts", {}).get("id"):
        runtime.context.clear()
    for key in [key for key in runtime.context if str(key).startswith(CACHES)]:
        del runtime.context[key]
    if before and "reloads" in changed:
        importlib.invalidate_caches()
        for folder in filter(os.path.isdir, site.getsitepackages()):
            site.addsitedir(folder)
    if any(part in changed for part in LOADED_WITH):
        runtime.load(kept["opts"], kept["grains"], kept["pillar"])


@contextlib.contextmanager
def state_terms(runtime: Runtime, request: dict[str, Any]) -> Iterator[None]:
    """The `runas` and `umask` of the state that the request is for."""
    runtime.context["runas"] = request["runas"]
    umask = None if request["umask"] is None else os.umask(request["umask"])
    try:
        yield
    finally:
        runtime.context.pop("runas", None)
        if umask is not None:
            os.umask(umask)


def answer(runtime: Runtime, kept: dict[str, Any], message: Any) -> dict[str, Any]:
    try:
        refresh(runtime, kept, message["changed"])
        task, request = TASKS[message["task"]], message["request"]
        with state_terms(runtime, request):
            return {"value": task(runtime, {**kept, **request})}
    except Missing as error:
        return {"missing": str(error)}
    except SystemExit as error:
        return {"error": f"The module called exit({error.code!r})"}
    except BaseException as error:  # noqa: BLE001 - it fails this request alone
        if isinstance(error, (Failure, HostError)) or runtime.is_expected(error):
            return {"error": str(error)}
        frames = traceback.extract_tb(error.__traceback__)
        ours = os.path.dirname(__file__)
        shown = [frame for frame in frames if not frame.filename.startswith(ours)]
        lines = traceback.format_list(shown)
        lines += traceback.format_exception_only(type(error), error)
        text = "Traceback (most recent call last):\n" + "".join(lines)
        return {"error": text.replace(runtime.setup["site"] + "/", "_")}


def leave_with_salt_call(channel: Channel, folder: str) -> None:
    """Even in the middle of a call, and even if salt-call was killed."""
    hangup = select.poll()
    hangup.register(channel.descriptor, select.POLLHUP)
    hangup.poll()
    shutil.rmtree(folder, ignore_errors=True)
    os._exit(0)


def main(folder: str) -> None:
    channel = Channel()
    warnings.simplefilter("ignore")
    logging.disable(logging.CRITICAL)
    watcher = threading.Thread(target=leave_with_salt_call, args=(channel, folder))
    watcher.daemon = True
    watcher.start()
    kept: dict[str, Any] = {}
    with contextlib.suppress(EOFError, ConnectionError):
        runtime = start(channel)
        while True:
            reply = answer(runtime, kept, channel.receive())
            # A module that forked and did not exit returns here twice.
            if os.getpid() != channel.owner:
                os._exit(0)
            try:
                channel.send(reply)
            except Exception as error:  # noqa: BLE001 - converting runs the value's code
                channel.send({"error": f"The result cannot be sent: {error!r}"})
    watcher.join()
