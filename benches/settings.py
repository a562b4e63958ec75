"""Where things are, and how much to measure."""

import os
from dataclasses import dataclass
from pathlib import Path

BENCHES = Path(__file__).resolve().parent
REPOSITORY = BENCHES.parent
PAGE = REPOSITORY / "docs/performance.md"
TEST_HOME = Path(os.environ.get("RSALT_TEST_HOME", "/var/tmp/rsalt-test"))
SALT = TEST_HOME / "salt"
PEERS = TEST_HOME / "peers"
BUNDLE = TEST_HOME / "bundle"
KEY = TEST_HOME / "layers/key/id_ed25519"
FORMULAS_LAYER = "formulas"
SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"


@dataclass(frozen=True)
class Settings:
    programs: Path
    kit: Path
    quick: bool
    formulas: Path | None

    def kit_program(self, name: str) -> Path:
        example = self.kit / "examples" / name
        return example if example.exists() else self.kit / name

    def times(self, count: int) -> int:
        return 1 if self.quick else count

    def size(self, full: int) -> int:
        return full // 50 if self.quick else full


def site_packages(environment: Path) -> Path:
    return next(environment.glob("lib/python*/site-packages"))
