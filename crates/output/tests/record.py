"""Store what Salt's outputters print for cases.yaml. Run it with Salt's Python."""

import copy
import json
import tempfile
from pathlib import Path

import salt.config
import salt.output
import yaml

here = Path(__file__).parent
cases = yaml.safe_load((here / "cases.yaml").read_text())
answers = {}
with tempfile.TemporaryDirectory() as root:
    defaults = salt.config.apply_master_config({"root_dir": root, "id": "master"})
    for suite in cases["suites"]:
        for settings in suite["settings"]:
            for name in suite["data"]:
                opts = {**defaults, "color": False, **settings}
                data = copy.deepcopy(cases["data"][name])
                text = salt.output.out_format(data, settings["output"], opts)
                answers[f"{name} {settings}"] = text
(here / "answers.json").write_text(json.dumps(answers, indent=0) + "\n")
