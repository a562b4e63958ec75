"""Prints seeded YAML cases with Salt's answers, one JSON object a line.

Run with Salt's Python: `python record.py [COUNT] > recorded.jsonl`.
"""

import json
import random
import sys
from typing import Any

import salt.utils.yaml
import yaml

RANDOM = random.Random(1)
NUMERIC = [
    *"0011256789",
    *"-+._:eE",
    "0x",
    "0b",
    "f",
    "e+",
    ".inf",
    "2001-02-03",
    "T1:02:03",
    "Z",
]
WORDS = [
    *[
        "a",
        "word",
        "some longer words",
        "yes",
        "No",
        "null",
        "~",
        "1",
        "0644",
        "1.5",
        "1:30",
    ],
    *["é", "绿", "🎉", "\x85", "\u2028", "\xa0", "\x07", "---", "=", "<<", "x" * 40],
    *"   \n\n\t:-?#,[]{}'\"\\&*!|>%@`",
]
SYNTAX = [
    *[
        "a",
        "b",
        "c: ",
        "d: ",
        "e:\n",
        "- ",
        "\n",
        "\n",
        "\n  ",
        "\n    ",
        " ",
        ", ",
        "? ",
        "1",
    ],
    *[
        "&x ",
        "*x",
        "<<: ",
        "<<: *x\n",
        "k: &x {a: 1, c: 2}\n",
        "|\n  ",
        ">-\n  ",
        "|+\n  ",
    ],
    *["!!str ", "!!int ", "!!float ", "! ", "!t", "# c", "---\n", "\t", "\r\n"],
    *[
        "'q'",
        '"\\u00e9"',
        "on",
        "~",
        "[",
        "]",
        "{",
        "}",
        "'",
        '"',
        ":",
        ",",
        "\\",
        "，",
    ],
]
OPTIONS = {
    "default_flow_style": [True, False, None],
    "sort_keys": [False],
    "width": [4, 20, 1000],
    "indent": [1, 4, 9],
    "allow_unicode": [False],
    "explicit_start": [True],
    "explicit_end": [True],
    "default_style": ['"', "'", "|"],
}


def joined(parts: list[str], most: int) -> str:
    return "".join(RANDOM.choices(parts, k=RANDOM.randint(0, most)))


def scalar() -> Any:
    if RANDOM.random() < 0.7:
        return joined(WORDS, RANDOM.choice([1, 2, 4, 14]))
    return RANDOM.choice(
        [None, True, False, 0, -7, 2**70, 1.5, 1e17, 1e-7, float("-inf")]
    )


def data(depth: int, made: list[Any]) -> Any:
    choice = RANDOM.random()
    if depth == 0 or choice < 0.3:
        return (
            RANDOM.randbytes(RANDOM.choice([0, 3, 70])) if choice < 0.02 else scalar()
        )
    if made and choice < 0.38:
        return RANDOM.choice(made)
    size = range(RANDOM.randint(0, 4))
    if choice < 0.65:
        made.append([data(depth - 1, made) for _ in size])
    else:
        made.append({scalar(): data(depth - 1, made) for _ in size})
    return made[-1]


def load_case(text: str) -> dict[str, Any]:
    try:
        value = repr(salt.utils.yaml.safe_load(text))
    except (yaml.YAMLError, ValueError, IndexError, AttributeError):
        return {"load": text, "value": None}
    # A value that holds itself is refused here on purpose.
    return {
        "load": text,
        "value": None if "[...]" in value or "{...}" in value else value,
    }


def dump_case() -> dict[str, Any]:
    source = salt.utils.yaml.safe_dump(data(3, []), sort_keys=False)
    names = RANDOM.sample(list(OPTIONS), RANDOM.randint(0, 3))
    options = {name: RANDOM.choice(OPTIONS[name]) for name in names}
    text = salt.utils.yaml.safe_dump(salt.utils.yaml.safe_load(source), **options)
    return {"dump": source, "options": options, "text": text}


for _ in range(int(sys.argv[1]) if sys.argv[1:] else 300):
    for case in (
        load_case(joined(NUMERIC, 5)),
        load_case(joined(SYNTAX, 9)),
        dump_case(),
    ):
        print(json.dumps(case))
