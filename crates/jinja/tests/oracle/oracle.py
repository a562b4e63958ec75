"""Prints test cases as JSON, each with what Python's Jinja2 makes of it.

Usage: oracle.py written FILE | oracle.py generated SEED COUNT
"""

import copy
import json
import sys
import warnings
from collections.abc import Iterator
from pathlib import Path

import jinja2
import jinja2.sandbox
from generate import Generator

VARIABLES = {
    "n": 3,
    "x": 2.5,
    "s": "Hello wörld",
    "nothing": None,
    "xs": [3, 1, 2],
    "words": ["b", "A", "c", "a"],
    "d": {"b": 1, "a": [1, 2], "C": {"k": "v"}},
    "users": [
        {"name": "ann", "age": 30, "team": "Ops"},
        {"name": "Bob", "age": 25, "team": "dev"},
        {"name": "cy", "age": 30, "team": "ops", "admin": True},
    ],
}


def written(path: str) -> Iterator[dict]:
    files: dict[str, str] = {}
    options: dict = {}
    for line in Path(path).read_text(encoding="utf-8").splitlines():
        line = line.replace("⏎", "\n").replace("␍", "\r").replace("␉", "\t")
        if line.startswith("@file "):
            _, name, text = line.split(" ", 2)
            files = {**files, name: text}
        elif line.startswith("@options "):
            options = json.loads(line.removeprefix("@options "))
        elif line.startswith("@each "):
            for expression in line.removeprefix("@each ").split(" ;; "):
                text = "{{ " + expression + " }}"
                yield {"text": text, "files": {}, "options": options}
        elif line and not line.startswith("## "):
            yield {"text": line, "files": files, "options": options}


def render(case: dict) -> dict:
    options = dict(case["options"])
    strict = options.pop("strict", True)
    environment = jinja2.sandbox.SandboxedEnvironment(
        loader=jinja2.DictLoader(case["files"]),
        undefined=jinja2.StrictUndefined if strict else jinja2.Undefined,
        extensions=["jinja2.ext.do", "jinja2.ext.loopcontrols"],
        **options,
    )
    try:
        template = environment.from_string(case["text"])
        return {"output": template.render(copy.deepcopy(VARIABLES))}
    except Exception as error:  # noqa: BLE001 - any failure is the answer
        return {"error": f"{type(error).__name__}: {error}"}


def main() -> None:
    warnings.simplefilter("ignore")
    if sys.argv[1] == "written":
        cases = list(written(sys.argv[2]))
    else:
        generator = Generator(int(sys.argv[2]))
        cases = [generator.case() for _ in range(int(sys.argv[3]))]
    answers = [case | render(case) for case in cases]
    json.dump({"variables": VARIABLES, "cases": answers}, sys.stdout)


if __name__ == "__main__":
    main()
