"""Runs modules through Salt's own loader, as a minion with no master would."""

from __future__ import annotations

import contextlib
import functools
import importlib
import importlib.util
import os
from types import SimpleNamespace
from typing import Any

import salt.config
import salt.exceptions
import salt.fileserver
import salt.loader
import salt.pillar
import salt.utils.args
import salt.utils.templates
import salt.version

from .channel import Channel, HostError
from .files import FileChannel
from .runtime import Failure, Function, Missing, Runtime

VERSION = str(salt.version.__version__)
SALTS_GET_PILLAR = salt.pillar.get_pillar


def submodule(package: str, name: str) -> Any:
    """Salt's modules use others, such as `salt.output`, that only its programs import."""
    if name.startswith("_") or not importlib.util.find_spec(f"{package}.{name}"):
        raise AttributeError(f"module '{package}' has no attribute '{name}'")
    return importlib.import_module(f"{package}.{name}")


class Salted(Runtime):
    def __init__(self, channel: Channel, setup: dict[str, Any]) -> None:
        super().__init__(channel, setup)
        self.opts: dict[str, Any] = {}
        self.loaders: dict[str, Any] = {}
        salt.fileserver.FSChan = lambda opts, **_: FileChannel(channel, opts)
        for package in (salt, salt.utils):
            find = functools.partial(submodule, package.__name__)
            vars(package).setdefault("__getattr__", find)
        salt.pillar.get_pillar = self.get_pillar
        # Salt 3008 hides pillar values from a caller at a terminal.
        with contextlib.suppress(ImportError, AttributeError):
            importlib.import_module("salt.utils.secret").mask_pillar.set(False)

    def get_pillar(self, *args: Any, **kwargs: Any) -> Any:
        """For a function's `pillar=`, Salt would render the pillar from the host's own disk."""
        if "pillar_override" not in kwargs:
            return SALTS_GET_PILLAR(*args, **kwargs)
        items = functools.partial(
            self.native("pillar.items"),
            pillar=kwargs["pillar_override"],
            pillarenv=kwargs.get("pillarenv"),
        )
        return SimpleNamespace(compile_pillar=items)

    def load(self, opts: dict[str, Any], grains: Any, pillar: Any) -> None:
        cache = self.setup["cache"]
        own = {
            "__role": "minion",
            "cachedir": cache,
            "extension_modules": self.setup["site"],
            "file_client": "local",
            "local": True,
            "log_file": os.devnull,
            "module_dirs": [],
            "root_dir": "/",
            "sock_dir": os.path.join(cache, "sock"),
            "utils_dirs": [self.site_folder("utils")],
        }
        self.opts = salt.config.apply_minion_config({**opts, **own})
        self.opts.update(grains=grains, pillar=pillar)
        self.loaders = {}

    def loader(self, kind: str) -> Any:
        if kind not in self.loaders:
            self.loaders[kind] = self.make_loader(kind)
        return self.loaders[kind]

    def make_loader(self, kind: str) -> Any:
        opts, context = self.opts, self.context
        if kind == "utils":
            return salt.loader.utils(opts, context=context)
        utils = self.loader("utils")
        if kind == "modules":
            functions = salt.loader.minion_mods(opts, context=context, utils=utils)
            for loader in (functions, vars(functions).get("_dunder_salt")):
                if loader is not None:
                    self.add_natives(loader)
            return functions
        if kind == "sdb":
            return salt.loader.sdb(opts, utils=utils)
        if kind == "tops":
            return salt.loader.tops(opts)._dict
        functions = self.loader("modules")
        if kind == "states":
            serializers = salt.loader.serializers(opts)
            return salt.loader.states(
                opts, functions, utils, serializers, context=context
            )
        if kind == "pillar":
            return salt.loader.pillars(opts, functions, context=context)._dict
        return salt.loader.render(
            opts, functions, self.loader("states"), context=context
        )

    def add_natives(self, loader: Any) -> None:
        """Some functions must be ours, and ours stand in for any that this Salt lacks."""
        load = loader._load

        def load_or_native(name: str) -> Any:
            found = load(name)
            if name in loader._dict or name not in self.natives:
                return found
            loader._dict[name] = self.native(name)
            return True

        loader._load = load_or_native
        for name in self.setup["always_native"]:
            loader._dict[name] = self.native(name)

    def native(self, name: str) -> Function:
        function = super().native(name)

        def call(*args: Any, **kwargs: Any) -> Any:
            try:
                return function(*args, **kwargs)
            except HostError as error:
                raise salt.exceptions.CommandExecutionError(str(error)) from None

        return call

    def find(self, kind: str, name: str) -> Function:
        loader = self.loader(kind)
        if name not in loader:
            raise Missing(loader.missing_fun_string(name))
        function: Function = loader[name]
        return function

    def hook(self, name: str) -> Function | None:
        # Asking the loader for what is not there would make it import every module.
        states = self.loader("states")
        return states[name] if name in states._dict else None

    def call_state(self, name: str, low: dict[str, Any], dunders: Any) -> Any:
        function = self.find("states", name)
        own = set(low["__own__"])
        # A reaction gets the arguments of the state itself, and takes what it knows.
        if name.endswith(".mod_watch"):
            takes_all = salt.utils.args.get_function_argspec(function).keywords
            own = own if takes_all else set()
        call = salt.utils.args.format_call(
            function,
            low,
            initial_ret={"full": name},
            expected_extra_kws=set(low) - own,
        )
        states = self.loader("states")
        states.inject_globals = dunders
        try:
            return function(*call["args"], **call["kwargs"])
        finally:
            states.inject_globals = {}

    def grain_functions(self) -> dict[str, Function]:
        utils = self.loader("utils")
        loader = salt.loader.LazyLoader(
            [self.site_folder("grains")],
            self.opts,
            tag="grains",
            extra_module_dirs=utils.module_dirs,
            pack={"__utils__": utils, "__context__": self.context},
        )
        functions = {name: loader[name] for name in list(loader)}
        for stem, reason in loader.missing_modules.items():
            if isinstance(reason, BaseException):
                message = f"_grains/{stem} did not load: {reason!r}"
                self.channel.ask("warn", f"Some grains are missing. {message}")
        return functions

    def render(self, name: str, data: Any, path: str, request: Any) -> Any:
        renderers = self.loader("renderers")
        if name not in renderers:
            raise Missing(f'The renderer "{name}" is not available')
        extra = dict(request["variables"], renderers=renderers, tmplpath=path)
        if request["argline"]:
            extra["argline"] = request["argline"]
        return renderers[name](data, request["saltenv"], request["sls"], **extra)

    def template(self, engine: str, path: str, variables: dict[str, Any]) -> Any:
        render = salt.utils.templates.TEMPLATE_REGISTRY.get(engine)
        if render is None:
            raise Missing(f"Specified template format {engine} is not supported")
        functions = self.loader("modules")
        given = {name: self.opts[name] for name in ("grains", "pillar")}
        given.update(salt=functions, opts=self.opts)
        if engine == "py":
            render = functools.partial(render, string=True)
        else:
            render = functools.partial(render, to_str=True)
        outcome = functions.run(render, path, **{**given, **variables})
        if not outcome["result"]:
            raise Failure(outcome["data"])
        return outcome["data"]

    def is_expected(self, error: BaseException) -> bool:
        return isinstance(error, salt.exceptions.SaltException)
