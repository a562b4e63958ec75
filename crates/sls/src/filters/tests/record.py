"""Prints Salt's answer to each line of cases.txt, and to seeded patterns and arguments.

Run in this folder with Salt's Python: `python record.py [COUNT] > recorded.jsonl`.
"""

import json
import logging
import pathlib
import random
import sys
import tempfile
import warnings
from collections.abc import Iterator, KeysView, Mapping
from typing import Any

import salt.config
import salt.exceptions
import salt.loader
import salt.utils.args
import salt.utils.templates
import salt.utils.yaml

RANDOM = random.Random(1)
GLOB = [*"ab*?[]!-\\", "[a-c]", "[!a]"]
REGEX = [
    *"ab.*+|^$[]{}- ",
    *[
        "(a|b)",
        "(?P<n>a)",
        "(?:ab)",
        "(?=a).",
        "(?<!a)b",
        "[^a]",
        "[a-]",
        r"[\w.]",
        "a{,2}",
        "b{2}",
    ],
    *[
        r"\b",
        r"\Z",
        r"\s",
        r"\W",
        r"\1",
        r"\.",
        r"\<",
        r"\n",
        r"\x61",
        r"\q",
        "(?i:A)",
        "(?s:.)",
    ],
]
WORD = [*"a1=_#:- {}[],'\"|!.~", "None", "true", "k=", ": ", "\n", "0", "é"]


def joined(parts: list[str], most: int) -> str:
    return json.dumps("".join(RANDOM.choices(parts, k=RANDOM.randint(1, most))))


def expressions() -> Iterator[str]:
    lines = pathlib.Path("cases.txt").read_text(encoding="utf-8").splitlines()
    yield from (line for line in lines if not line.startswith("#"))
    for _ in range(int(sys.argv[1]) if sys.argv[1:] else 100):
        yield f"salt['match.glob']({joined(GLOB, 5)}, {joined([*'abc-]!'], 2)})"
        text = joined([*"aab. <\n"], 6)
        yield f"{text} | regex_replace({joined(REGEX, 4)}, '<\\\\g<0>>')"
        yield f"argument({joined(WORD, 5)})"


def plain(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {plain(key): plain(item) for key, item in value.items()}
    if isinstance(value, (list, KeysView)):
        return [plain(item) for item in value]
    if isinstance(value, tuple):
        return tuple(plain(item) for item in value)
    return str(value) if isinstance(value, str) else value


def template_variables(root: pathlib.Path) -> dict[str, Any]:
    host = salt.utils.yaml.safe_load(
        pathlib.Path("host.yaml").read_text(encoding="utf-8")
    )
    for name, text in host.pop("files").items():
        (root / "salt" / name).parent.mkdir(parents=True, exist_ok=True)
        (root / "salt" / name).write_text(text)
    opts = {**host.pop("opts"), **host, "root_dir": str(root)}
    opts.update(file_client="local", file_roots={"base": [str(root / "salt")]})
    opts = salt.config.apply_minion_config(opts, minion_id=host["id"])
    functions = salt.loader.minion_mods(opts, utils=salt.loader.utils(opts))
    wrappers = salt.loader.ssh_wrapper(opts, functions)
    # salt-ssh has its own versions of these.
    for module in "config", "grains", "pillar":
        for name in "get", "item", "has_value", "filter_by", "keys", "raw":
            if f"{module}.{name}" in wrappers:
                functions[f"{module}.{name}"] = wrappers[f"{module}.{name}"]
    return {
        "salt": functions,
        "opts": opts,
        "saltenv": None,
        "ifelse": functions["match.ifelse"],
        "argument": lambda word: salt.utils.args.parse_input([word], condition=False),
    }


def answer(expression: str, variables: dict[str, Any]) -> str | None:
    kept: list[Any] = []
    template = f"{{% do kept.append(({expression})) %}}"
    try:
        salt.utils.templates.render_jinja_tmpl(template, {**variables, "kept": kept})
    except salt.exceptions.SaltRenderError:
        return None
    return repr(plain(kept[0]))


logging.disable()
warnings.simplefilter("ignore")
with tempfile.TemporaryDirectory() as folder:
    VARIABLES = template_variables(pathlib.Path(folder))
    for line in expressions():
        print(json.dumps([line, answer(line, VARIABLES)]))
