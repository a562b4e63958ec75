"""Stands where Salt's file server would, and answers `salt://` through salt-call."""

from __future__ import annotations

import gzip
import hashlib
from typing import Any

from .channel import Channel

PIECE = 1 << 20


class FileChannel:
    def __init__(self, channel: Channel, opts: Any) -> None:
        self.channel = channel
        self.opts = opts

    def close(self) -> None:
        pass

    def send(self, load: dict[str, Any], **_options: Any) -> Any:
        command, env = load["cmd"], load.get("saltenv", "base")
        if command == "_file_envs":
            return self.channel.ask("environments")
        if command == "_master_opts":
            return self.opts
        if command in ("_serve_file", "_file_hash", "_file_find"):
            path = load["path"].lstrip("|")
            return self.about_file(load, path, self.channel.ask("fetch", env, path))
        listing = self.channel.ask("list", env)
        prefix = load.get("prefix", "").strip("/")
        if command == "_symlink_list":
            links = listing["links"].items()
            return {path: to for path, to in links if path.startswith(prefix)}
        if command == "_file_list_emptydirs":
            paths = [*listing["files"], *listing["folders"]]
            parents = {path.rpartition("/")[0] for path in paths}
            found = [path for path in listing["folders"] if path not in parents]
        elif command in ("_file_list", "_dir_list"):
            found = listing["files" if command == "_file_list" else "folders"]
        else:
            return {}
        return [path for path in found if path.startswith(prefix)]

    def about_file(self, load: dict[str, Any], path: str, found: Any) -> Any:
        if load["cmd"] == "_file_find":
            if not found:
                return {"path": "", "rel": ""}
            stat = [0o100000 | found["mode"], 0, 0, 1, 0, 0, found["size"], 0, 0, 0]
            return {"path": found["path"], "rel": path, "stat": stat}
        if not found:
            return "" if load["cmd"] == "_file_hash" else {"data": "", "dest": ""}
        with open(found["path"], "rb") as file:
            if load["cmd"] == "_file_hash":
                digest = hashlib.new(self.opts["hash_type"])
                for piece in iter(lambda: file.read(PIECE), b""):
                    digest.update(piece)
                return {"hsum": digest.hexdigest(), "hash_type": self.opts["hash_type"]}
            file.seek(load["loc"])
            data = file.read(PIECE)
        if data and load.get("gzip"):
            return {"data": gzip.compress(data), "dest": path, "gzip": load["gzip"]}
        return {"data": data, "dest": path}
