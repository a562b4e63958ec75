"""Makes random templates from the rules in grammar.txt."""

import random
import re
from pathlib import Path

MAX_DEPTH = 4
SYMBOL = re.compile(r"\$([a-z]+);?")


def read_grammar() -> dict[str, list[str]]:
    rules: dict[str, list[str]] = {}
    text = Path(__file__).with_name("grammar.txt").read_text(encoding="utf-8")
    for line in text.splitlines():
        if line and not line.startswith("## "):
            name, choices = line.split(" = ", 1)
            choices = choices.replace("⏎", "\n").replace("∅", "")
            rules.setdefault(name, []).extend(choices.split(" ;; "))
    return rules


class Generator:
    def __init__(self, seed: int) -> None:
        self.random = random.Random(seed)
        self.rules = read_grammar()

    def expand(self, symbol: str, depth: int = 0) -> str:
        choices = self.rules[symbol]
        is_leaf = depth > MAX_DEPTH or self.random.random() < depth * 0.15
        if is_leaf:
            choices = self.rules.get(symbol + "leaf", choices)
        choice = self.random.choice(choices)
        return SYMBOL.sub(lambda match: self.expand(match[1], depth + 1), choice)

    def case(self) -> dict:
        kind = self.random.choice(["print", "print", "print", "program", "layout"])
        flags = ["trim_blocks", "lstrip_blocks", "keep_trailing_newline"]
        options: dict = {flag: self.random.random() < 0.4 for flag in flags}
        options["strict"] = self.random.random() < 0.6
        if kind == "layout" and self.random.random() < 0.4:
            options |= {"line_statement_prefix": "%", "line_comment_prefix": "//"}
        files = {"other": self.expand("module")} if kind == "program" else {}
        return {"text": self.expand(kind), "files": files, "options": options}
