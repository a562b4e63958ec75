"""Getting this machine ready, and saying what it is."""

import ctypes
import os
import platform
import re
import resource
import subprocess
import sys
from importlib import metadata
from pathlib import Path

from .settings import BUNDLE, PEERS, REPOSITORY, SALT, site_packages

CLONE_NEWNET = 0x40000000


def prepare(*command: str | Path) -> None:
    ran = subprocess.run(command, cwd=REPOSITORY, stdout=sys.stderr, check=False)
    if ran.returncode != 0:
        sys.exit(f"bench: failed: {' '.join(map(str, command))}")


def install_peers() -> None:
    prepare(REPOSITORY / "scripts/setup", "--bench")


def build_programs() -> Path:
    prepare("cargo", "build", "--release", "--package", "rsalt-ssh", "--bins")
    return target_folder() / "release"


def build_kit() -> Path:
    targets = ["--bin", "fleet", "--example", "light-hosts"]
    prepare("cargo", "build", "--workspace", *targets)
    return target_folder() / "debug"


def build_layer(name: str) -> None:
    """That takes apt's mirror, so it cannot wait until a host asks for it."""
    prepare(REPOSITORY / "tests/support/shell/layers", "packages", "debian", name)


def make_bundle(programs: Path) -> None:
    """It is fetched once, and shared with the tests."""
    if not (BUNDLE / "bundle-1").exists():
        BUNDLE.mkdir(exist_ok=True)
        (BUNDLE / "master").write_text(f"root_dir: {BUNDLE}\ncachedir: {BUNDLE}\n")
        prepare(programs / "rsalt-run", "-c", BUNDLE, "bridge.bundle")


def target_folder() -> Path:
    return REPOSITORY / os.environ.get("CARGO_TARGET_DIR", "target")


def leave_network() -> None:
    """Salt looks up names as it starts. From here on, only loopback answers."""
    if ctypes.CDLL(None, use_errno=True).unshare(CLONE_NEWNET) != 0:
        sys.exit(f"bench: no network namespace: {os.strerror(ctypes.get_errno())}")
    prepare("ip", "link", "set", "lo", "up")


def allow_many_files() -> None:
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))


def describe() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    cpu = model[1] if model else platform.machine()
    ssh = subprocess.run(["ssh", "-V"], capture_output=True, text=True, check=True)
    folders = [str(site_packages(SALT)), str(site_packages(PEERS))]
    versions = (
        f"{name} {next(iter(metadata.distributions(name=name, path=folders))).version}"
        for name in ["salt", "ansible-core", "mitogen", "pyinfra"]
    )
    return (
        f"{len(os.sched_getaffinity(0))} cores of {cpu}, shared by controller and "
        f"hosts. {ssh.stderr.split()[0]}, {', '.join(versions)}."
    )
