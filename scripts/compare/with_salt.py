"""Prints Salt's answers for a whole tree. It runs on the disposable host.

SLS files go through salt-ssh's own wrapper functions, with the calls that it would send over SSH
made in this process. Where that fails, they go the way of `salt-call --local`.
"""

import copy
import functools
import importlib
import inspect
import json
import logging
import os
import sys
from collections.abc import Callable
from typing import Any

import layout

sys.path.insert(0, "/opt/salt")
for module in [
    "client.ssh.state",
    "config",
    "fileclient",
    "loader",
    "minion",
    "states.file",
]:
    importlib.import_module(f"salt.{module}")
salt = importlib.import_module("salt")
jinja2 = importlib.import_module("jinja2")

NOT_STATES = ("test.", "tests.", "docs.", "dev.", "kitchen.")


def plain(value: Any) -> Any:
    return json.loads(salt.utils.json.dumps(value))


def compile_each_template_once() -> None:
    compile_anew = jinja2.Environment.compile
    compiled: dict[Any, Any] = {}

    def compile_once(env: Any, source: Any, *args: Any) -> Any:
        key = (
            source,
            args,
            env.trim_blocks,
            env.lstrip_blocks,
            env.variable_start_string,
        )
        if key not in compiled:
            compiled[key] = compile_anew(env, source, *args)
        return compiled[key]

    jinja2.Environment.compile = compile_once


class Host:
    """One roster id, as salt-ssh and as salt-call see it."""

    def __init__(self, name: str, master: dict[str, Any]) -> None:
        self.name = name
        own = {
            "id": name,
            "file_client": "local",
            "root_dir": "/var/tmp/thin/running_data",
        }
        (layout.CONFIG / "minion").write_text(json.dumps(master | own))
        opts = salt.config.minion_config(str(layout.CONFIG / "minion"))
        opts["__cli"] = "salt-call"
        os.makedirs(opts["cachedir"], exist_ok=True)
        self.minion = salt.minion.SMinion(opts)
        self.minion.functions["saltutil.sync_all"](refresh=False)
        self.minion.gen_modules()
        self.wrappers = self.load_wrappers()

    def load_wrappers(self) -> Any:
        def call_here(single: Any) -> tuple[str, str, int]:
            function = self.minion.functions[single.fun]
            words = single.argv[1:]
            named = [
                word.split("=", 1)
                for word in words
                if word[0].isalpha() and "=" in word
            ]
            args = map(json.loads, words[: len(words) - len(named)])
            salt.utils.secret.mask_pillar.set(False)
            value = function(*args, **{key: json.loads(text) for key, text in named})
            return salt.utils.json.dumps({"local": {"return": value}}), "", 0

        opts = salt.config.master_config(str(layout.CONFIG / "master"))
        opts["_ssh_version"], opts["__cli"] = (9, 2), "salt-ssh"
        salt.client.ssh.Single.cmd_block = call_here
        files = salt.fileclient.FSClient(opts)
        single = salt.client.ssh.Single(
            opts, ["grains.ls"], self.name, "127.0.0.1", fsclient=files
        )
        single.run_wfunc()
        return single.wfuncs

    def pillar(self) -> Any:
        pillar = self.wrappers.pack["__pillar__"]
        if "_errors" in pillar:
            raise RuntimeError(pillar["_errors"])
        return {"pillar": plain(pillar)}

    @functools.cached_property
    def state(self) -> Any:
        pillar = plain(self.wrappers.pack["__pillar__"])
        return salt.state.State(self.minion.opts, initial_pillar=pillar or {"": None})

    def lowered(self, high: Any) -> Any:
        chunks, errors = self.state.compile_high_data(copy.deepcopy(high))
        return None if errors else plain(chunks)

    def resolved(self, written: Any) -> Any:
        high, errors = self.state.reconcile_extend(checked(written))
        checked(errors + self.state.verify_high(high) or {})
        high, errors = self.state.requisite_in(high)
        return checked(errors or self.state.apply_exclude(high))

    def show(self, function: str, *args: str) -> Any:
        try:
            return checked(self.wrappers[function](*args))
        except Exception:  # noqa: BLE001 - Salt raises anything
            salt.utils.secret.mask_pillar.set(False)
            local = checked(self.minion.functions[function](*args))
            return self.resolved(local) if args else local

    def sls(self, name: str) -> Any:
        high = self.show("state.show_sls", name)
        return {"high": plain(high), "low": self.lowered(high)}

    def highstate(self) -> Any:
        high = self.show("state.show_highstate")
        low = attempt(lambda: self.lowered(self.resolved(copy.deepcopy(high))))
        return {"high": plain(high), "low": low.get("value")}

    def render(self, state: dict[str, Any]) -> dict[str, Any]:
        (result,) = checked(self.state.call_high(layout.high_data([state]))).values()
        return layout.written(state, result)


def checked(value: Any) -> Any:
    if isinstance(value, dict):
        return value
    raise RuntimeError("\n".join(map(str, value)))


def attempt(compute: Callable[..., Any], *args: Any) -> dict[str, Any]:
    try:
        return {"value": compute(*args)}
    except Exception as error:  # noqa: BLE001
        return {"error": str(error)}


def template_state(chunk: dict[str, Any]) -> dict[str, Any] | None:
    """A state that renders what the chunk would, as root and in a harmless place."""
    is_file = chunk["state"] == "file" and chunk["fun"] in ("managed", "recurse")
    if (
        not is_file
        or chunk.get("template") != "jinja"
        or "salt://" not in str(chunk.get("source"))
    ):
        return None
    # An argument that the function does not know reaches the template as a variable.
    known = inspect.signature(getattr(salt.states.file, chunk["fun"])).parameters.keys()
    left_out = (known | salt.state.STATE_INTERNAL_KEYWORDS | {"names"}) - {
        "fun",
        "source",
        "template",
    }
    state = {key: value for key, value in chunk.items() if key not in left_out}
    own = {"name": chunk["name"]} if chunk["fun"] == "managed" else {}
    own |= {key: chunk[key] for key in ("user", "group") if key in chunk}
    if not all(
        isinstance(chunk.get(key) or {}, dict) for key in ("context", "defaults")
    ):
        return None
    return state | {
        "defaults": own | (chunk.get("defaults") or {}),
        "context": chunk.get("context"),
    }


def answers(host: Host, done: set[str], is_last: bool) -> list[dict[str, Any]]:
    """All that can be asked of one host, less what is `done` for another."""
    units: list[dict[str, Any]] = []

    def add(kind: str, name: str, answer: Any, **more: Any) -> Any:
        units.append(
            {"host": host.name, "kind": kind, "name": name, "answer": answer, **more}
        )
        return answer.get("value", {})

    add("pillar", "", attempt(host.pillar))
    files = host.minion.functions["cp.list_states"]()
    wanted = [sls for sls in files if sls != "top" and not sls.startswith(NOT_STATES)]
    highs = []
    if "top" in files:
        highs.append(add("highstate", "", attempt(host.highstate)).get("high", {}))
        # The last host takes the files that no highstate has.
        if not is_last:
            used = {
                body["__sls__"] for body in highs[0].values() if isinstance(body, dict)
            }
            wanted = [sls for sls in wanted if sls in used]
    for sls in wanted:
        if sls not in done:
            done.add(sls)
            highs.append(add("sls", sls, attempt(host.sls, sls)).get("high", {}))
    for chunk in (chunk for high in highs for chunk in file_chunks(high)):
        state = template_state(chunk)
        if state and json.dumps(state) not in done:
            done.add(json.dumps(state))
            state["name"] = str(layout.OUTPUT / str(len(done)))
            answer = attempt(host.render, state)
            add(
                "template", str(chunk["name"]), answer.get("value", answer), state=state
            )
    return units


def main() -> None:
    logging.disable(logging.CRITICAL)
    compile_each_template_once()
    master, names = layout.prepare()
    done: set[str] = set()
    units = []
    for name in names:
        units += answers(Host(name, master), done, name == names[-1])
    json.dump(units, sys.stdout)


def file_chunks(high: dict[str, Any]) -> list[dict[str, Any]]:
    """Read from high data, since an SLS may lack the states that it requires."""
    chunks = []
    for state_id, body in high.items():
        if not state_id.startswith("__") and "file" in body:
            chunk: dict[str, Any] = {"state": "file", "fun": None, "name": state_id}
            for item in body["file"]:
                chunk |= item if isinstance(item, dict) else {"fun": item}
            chunks.append(chunk)
    return chunks


main()
