"""What both sides of the comparison agree on. It runs on the disposable host."""

import json
import re
import shutil
from pathlib import Path
from typing import Any

TREE = Path("/srv/tree")
CONFIG = Path("/srv/config")
# A state tree of our own, for the states that render templates.
GENERATED = Path("/srv/generated")
OUTPUT = Path("/srv/output")


def prepare() -> tuple[dict[str, Any], list[str]]:
    """Writes the master file, and returns it with the ids of the hosts to compile for."""
    pillar = Path("/srv/pillar")
    for folder in [CONFIG, GENERATED, OUTPUT, pillar]:
        folder.mkdir()
    if (TREE / "salt/top.sls").exists():
        states = TREE / "salt"
        if (TREE / "pillar").is_dir():
            pillar = TREE / "pillar"
        hosts = re.findall(
            r"^  ['\"]?([\w.-]+)\*?['\"]?:",
            (states / "top.sls").read_text(),
            re.MULTILINE,
        )
    else:
        states, hosts = TREE, []
        if (TREE / "pillar.example").exists():
            shutil.copy(TREE / "pillar.example", pillar / "example.sls")
            (pillar / "top.sls").write_text("base: {'*': [example]}\n")
    master: dict[str, Any] = {
        "root_dir": "/srv/master",
        "file_roots": {"base": [str(states), str(GENERATED)]},
        "pillar_roots": {"base": [str(pillar)]},
    }
    own = TREE / "compare.json"
    settings = json.loads(own.read_text()) if own.exists() else {}
    master.update(settings.get("master", {}))
    (CONFIG / "master").write_text(json.dumps(master))
    return master, list(dict.fromkeys(settings.get("hosts", hosts))) or ["web1"]


def written(state: dict[str, Any], result: dict[str, Any]) -> dict[str, Any]:
    """The answer of a state that was to render a file or a folder."""
    if not result["result"]:
        return {"error": result["comment"]}
    path = Path(state["name"])
    if path.is_file():
        return {"value": path.read_bytes().decode(errors="backslashreplace")}
    files = sorted(file for file in path.rglob("*") if file.is_file())
    texts = [
        f"== {file}\n" + file.read_bytes().decode(errors="backslashreplace")
        for file in files
    ]
    return {"value": "\n".join(texts)}


def high_data(states: list[dict[str, Any]]) -> dict[str, Any]:
    return {
        state["name"]: {
            "file": [state["fun"], *({k: v} for k, v in state.items() if k != "fun")]
        }
        for state in states
    }
