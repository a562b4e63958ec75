about: an environment is made once, and gets its requirements
setup: |
  mkdir -p /srv/wheel/tiny-1.0.dist-info && cd /srv/wheel
  printf 'Metadata-Version: 2.1\nName: tiny\nVersion: 1.0\n' > tiny-1.0.dist-info/METADATA
  printf 'Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n' > tiny-1.0.dist-info/WHEEL
  touch tiny.py tiny-1.0.dist-info/RECORD
  zip -qr ../tiny-1.0-py3-none-any.whl .
files:
  requirements.txt: "--no-index\n--find-links /srv\ntiny\n"
probe: find /srv/env -name tiny.py 2>/dev/null || true
sls: |
  /srv/env: {virtualenv.managed: [venv_bin: python3, requirements: salt://requirements.txt]}
differences:
  - {step: first, field: changes/new, because: Salt looks for the version on stderr, ours: Python 3.11.2}
