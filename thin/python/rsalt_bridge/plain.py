"""Runs a site's modules where there is no Salt. Other functions are salt-call's native ones."""

from __future__ import annotations

import importlib.machinery
import importlib.util
import inspect
import os
import sys
import types
from collections.abc import Iterator
from typing import Any, Callable, Mapping

from .channel import Channel
from .runtime import Failure, Function, Missing, Runtime


def import_file(path: str, name: str, variables: dict[str, Any]) -> types.ModuleType:
    loader = importlib.machinery.SourceFileLoader(name, path)
    spec = importlib.util.spec_from_file_location(name, path, loader=loader)
    assert spec is not None
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    vars(module).update(variables)
    loader.exec_module(module)
    # Some modules give a dunder an empty value, to quieten a linter.
    vars(module).update(variables)
    return module


class Family:
    """Makes `__salt__.cmd.run` mean `__salt__['cmd.run']`."""

    def __init__(self, functions: Mapping[str, Function], name: str) -> None:
        self._functions, self._name = functions, name

    def __getattr__(self, member: str) -> Function:
        try:
            return self._functions[f"{self._name}.{member}"]
        except KeyError as error:
            raise AttributeError(*error.args) from None


class Loader(Mapping[str, Function]):
    """The functions of one folder, such as `_modules`. A file is read when it is first needed."""

    def __init__(
        self, runtime: Plain, kind: str, fallback: Callable[[str], Function | None]
    ) -> None:
        self._runtime, self._kind, self._fallback = runtime, kind, fallback
        self._functions: dict[str, Function] = {}
        self._unread: dict[str, str] = {}
        self.reasons: dict[str, str] = {}
        folder = runtime.site_folder(kind)
        for entry in sorted(os.listdir(folder) if os.path.isdir(folder) else []):
            stem, ending = os.path.splitext(entry)
            path = os.path.join(folder, entry)
            path = path if ending else os.path.join(path, "__init__.py")
            if path.endswith(".py") and os.path.isfile(path) and entry[0] not in "._":
                self._unread[stem] = path

    def _read(self, stem: str) -> None:
        path = self._unread.pop(stem)
        try:
            name = f"rsalt_site_{self._kind}_{stem}"
            module = import_file(path, name, self._runtime.dunders)
            if inspect.isfunction(vars(module).get("__init__")):
                vars(module)["__init__"](self._runtime.dunders["__opts__"])
            verdict = getattr(module, "__virtual__", lambda: True)()
        except (Exception, SystemExit) as error:  # noqa: BLE001 - a site's code
            self.reasons[stem] = f"_{self._kind}/{stem} did not load: {error!r}"
            return
        verdict, reason = verdict if isinstance(verdict, tuple) else (verdict, None)
        family = getattr(module, "__virtualname__", stem)
        if not verdict:
            refusal = f"'{family}' __virtual__ returned False"
            refusal += f": {reason}" if reason else ""
            self.reasons[stem] = self.reasons[family] = refusal
            return
        family = verdict if isinstance(verdict, str) else family
        aliases = getattr(module, "__func_alias__", {})
        for member, value in list(vars(module).items()):
            is_own = getattr(value, "__module__", None) == name
            if inspect.isfunction(value) and is_own and not member.startswith("_"):
                full = f"{family}.{aliases.get(member, member)}"
                self._functions.setdefault(full, value)

    def own(self, name: str) -> Function | None:
        family = name.partition(".")[0]
        for stem in self._runtime.stems(self._kind, family):
            if stem in self._unread and name not in self._functions:
                self._read(stem)
        return self._functions.get(name)

    def why_missing(self, name: str) -> str:
        family = name.partition(".")[0]
        for stem in self._runtime.stems(self._kind, family):
            if stem in self.reasons:
                return self.reasons[stem]
        return f"'{name}' is not available."

    def __getitem__(self, name: str) -> Function:
        found = self.own(name) or self._fallback(name)
        if found is None:
            lack = self._runtime.setup["no_salt"]
            raise KeyError(f"{self.why_missing(name)} If it is Salt's: {lack}")
        return found

    def __getattr__(self, family: str) -> Family:
        if family.startswith("_"):
            raise AttributeError(family)
        return Family(self, family)

    def __iter__(self) -> Iterator[str]:
        while self._unread:
            self._read(next(iter(self._unread)))
        natives = self._runtime.natives if self._kind == "modules" else ()
        return iter({**self._functions, **dict.fromkeys(sorted(natives))})

    def __len__(self) -> int:
        return len(list(iter(self)))

    def __bool__(self) -> bool:
        return True


class Plain(Runtime):
    def __init__(self, channel: Channel, setup: dict[str, Any]) -> None:
        super().__init__(channel, setup)
        self.loaders: dict[str, Loader] = {}
        self.dunders: dict[str, Any] = {}
        if self.site_folder("utils") not in sys.path:
            sys.path.append(self.site_folder("utils"))

    def stems(self, kind: str, family: str) -> list[str]:
        return [family, *self.setup["stems"].get(f"{kind} {family}", [])]

    def load(self, opts: dict[str, Any], grains: Any, pillar: Any) -> None:
        fallbacks = {"modules": self.native_function, "states": self.native_state}
        kinds = ["modules", "states", "utils", "grains", "renderers"]
        kinds += ["pillar", "sdb", "tops"]
        self.loaders = {
            kind: Loader(self, kind, fallbacks.get(kind, lambda _: None))
            for kind in kinds
        }
        self.dunders = {
            "__salt__": self.loaders["modules"],
            "__states__": self.loaders["states"],
            "__utils__": self.loaders["utils"],
            "__opts__": dict(opts, grains=grains, pillar=pillar),
            "__grains__": grains,
            "__pillar__": pillar,
            "__context__": self.context,
        }

    def native_function(self, name: str) -> Function | None:
        return self.native(name) if name in self.natives else None

    def native_state(self, function: str) -> Function | None:
        def call(name: str, **kwargs: Any) -> Any:
            kwargs["test"] = bool(self.dunders["__opts__"].get("test"))
            return self.channel.ask("state", function, name, kwargs)

        return call if function in self.setup["native_states"] else None

    def find(self, kind: str, name: str) -> Function:
        found = self.loaders[kind].own(name)
        if found is None:
            raise Missing(self.loaders[kind].why_missing(name))
        return found

    def hook(self, name: str) -> Function | None:
        return self.loaders["states"].own(name)

    def call_state(self, name: str, low: dict[str, Any], dunders: Any) -> Any:
        function = self.find("states", name)
        parameters = inspect.signature(function).parameters
        takes_all = any(it.kind is it.VAR_KEYWORD for it in parameters.values())
        strays = [key for key in low["__own__"] if key not in parameters]
        if strays and not takes_all and not name.endswith(".mod_watch"):
            raise Failure(f"'{strays[0]}' is an invalid keyword argument for '{name}'")
        wanted = {*parameters, *(strays if takes_all else [])}
        vars(sys.modules[function.__module__]).update(dunders)
        return function(**{key: low[key] for key in low if key in wanted})

    def grain_functions(self) -> dict[str, Function]:
        loader = self.loaders["grains"]
        functions = dict(loader)
        for reason in loader.reasons.values():
            if "did not load" in reason:
                self.channel.ask("warn", f"Some grains are missing. {reason}")
        return functions

    def render(self, name: str, data: Any, path: str, request: Any) -> Any:
        saltenv, sls = request["saltenv"], request["sls"]
        if name == "py" and self.loaders["renderers"].own("py.render") is None:
            own = {"saltenv": saltenv, "sls": sls, "__sls__": sls}
            return self.template("py", path, dict(request["variables"], **own))
        extra = {"argline": request["argline"]} if request["argline"] else {}
        renderer = self.find("renderers", f"{name}.render")
        return renderer(data, saltenv, sls, tmplpath=path, **extra)

    def template(self, engine: str, path: str, variables: dict[str, Any]) -> Any:
        if engine != "py":
            raise Missing(f"Specified template format {engine} is not supported")
        names = ["salt", "grains", "pillar", "opts"]
        given = {name: self.dunders[f"__{name}__"] for name in names}
        given.update(self.dunders, __env__=variables["saltenv"])
        return import_file(path, "rsalt_template", {**given, **variables}).run()

    def is_expected(self, error: BaseException) -> bool:
        return False
