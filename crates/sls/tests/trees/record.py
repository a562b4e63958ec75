"""Records Salt's answers to the cases beside this file. Run it with Salt 3008's Python.

Salt works in a temporary folder with given grains, and only renders.
"""

import json
import logging
import random
import tempfile
from pathlib import Path

import salt.config
import salt.pillar
import salt.state
import salt.utils.secret
import salt.utils.templates
import yaml

HERE = Path(__file__).parent
GRAINS = {
    "id": "web1",
    "os": "Debian",
    "os_family": "Debian",
    "kernel": "Linux",
    "ipv4": ["10.1.2.3"],
}


def settings(case, folder):
    opts = {
        "id": "web1",
        "root_dir": str(folder),
        "file_client": "local",
        **case.get("opts", {}),
    }
    for key, setting in [("files", "file_roots"), ("pillar_files", "pillar_roots")]:
        opts[setting] = {"base": [str(folder / key / "base")]}
        for name, text in case.get(key, {}).items():
            env, _, path = name.rpartition(":")
            root = folder / key / (env or "base")
            opts[setting][env or "base"] = [str(root)]
            (root / path).parent.mkdir(parents=True, exist_ok=True)
            (root / path).write_bytes(text.encode())
    (folder / "minion").write_text(json.dumps(opts))
    return {**salt.config.minion_config(str(folder / "minion")), "grains": GRAINS}


def compiled(highstate, sls):
    highstate.building_highstate, highstate.iorder = {}, 10000
    high, errors = highstate.render_highstate({"base": [sls]})
    high, more = highstate.state.reconcile_extend(high)
    errors += more + highstate.state.verify_high(high)
    high, more = highstate.state.requisite_in(high)
    assert not errors + more, errors + more
    high = json.loads(json.dumps(highstate.state.apply_exclude(high)))
    low, errors = highstate.state.compile_high_data(json.loads(json.dumps(high)))
    return {"high": high, "low": None if errors else low}


def answer(kind, case, folder):
    opts = settings(case, folder)
    overrides = case.get("overrides")
    pillar = salt.pillar.Pillar(
        opts, GRAINS, "web1", None, pillar_override=overrides
    ).compile_pillar()
    if kind == "pillar":
        return pillar
    opts["pillar"] = pillar
    highstate = salt.state.HighState(opts, initial_pillar=pillar or {"": None})
    if kind == "top":
        return highstate.top_matches(highstate.get_top())
    if "template" in case:
        text = case["files"][case["template"]]
        arguments = {"opts": highstate.opts, "saltenv": "base", "grains": GRAINS}
        return salt.utils.templates.JINJA(
            text, from_str=True, to_str=True, **arguments
        )["data"]
    return compiled(highstate, "main")


def random_sls(rng):
    """States with random orders and requisites. Most requisites follow one hidden order."""
    ids = rng.sample("abcdefg", 7)
    kinds = [
        "require",
        "require",
        "watch",
        "onchanges",
        "onfail",
        "prereq",
        "require_any",
    ]
    states = {}
    for state in rng.sample(ids, 7):
        items = []
        for kind in dict.fromkeys(rng.choices(kinds, k=rng.randrange(3))):
            inverted = kind != "require_any" and rng.random() < 0.3
            place = ids.index(state)
            others = ids[place + 1 :] if inverted != (kind == "prereq") else ids[:place]
            others = ids if rng.random() < 0.02 else others
            if others:
                items.append({kind + "_in" * inverted: [rng.choice(others)]})
        if rng.random() < 0.25:
            items.append({"order": rng.choice([1, 2, -1, -2, "first", "last", 10003])})
        if rng.random() < 0.1:
            items.append({"names": [state + "2", state + "1"]})
        states[state] = {"test.nop": items}
    return json.dumps(states, separators=(", ", ": "))


def orders(folder):
    rng = random.Random(1)
    files = {f"s{n}.sls": random_sls(rng) for n in range(150)}
    highstate = salt.state.HighState(
        settings({"files": files}, folder), initial_pillar={"": None}
    )
    for name, text in files.items():
        low = compiled(highstate, name.removesuffix(".sls"))["low"]
        yield text, low and " ".join(chunk["name"] for chunk in low)


def save(kind, answers):
    lines = [f"{json.dumps(name)}: {json.dumps(value)}" for name, value in answers]
    (HERE / f"{kind}.salt.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


logging.disable(logging.CRITICAL)
salt.utils.secret.mask_pillar.set(False)
with tempfile.TemporaryDirectory() as top:
    for kind in ["compile", "render", "top", "pillar"]:
        cases = yaml.safe_load((HERE / f"{kind}.yaml").read_text()).items()
        save(
            kind,
            [
                (n, answer(kind, case, Path(tempfile.mkdtemp(dir=top))))
                for n, case in cases
            ],
        )
    save("order", orders(Path(top)))
