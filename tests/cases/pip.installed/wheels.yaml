about: packages are installed into a virtual environment from local wheels, upgraded and removed
setup: |
  python3 -m venv --without-pip --system-site-packages /srv/env
  mkdir /srv/wheels
  python3 - <<'PY'
  import zipfile
  for name in "alpha", "bravo", "charlie", "delta", "echo":
      for version in "1.0", "2.0":
          with zipfile.ZipFile(f"/srv/wheels/{name}-{version}-py3-none-any.whl", "w") as wheel:
              info = f"{name}-{version}.dist-info"
              wheel.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n")
              wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
              wheel.writestr(f"{info}/RECORD", "")
  PY
  printf '[global]\nno-index = true\nfind-links = /srv/wheels\n' > /etc/pip.conf
  /srv/env/bin/python -m pip -q install delta
files:
  requirements.txt: echo==2.0
sls: |
  alpha:
    pip.installed: [bin_env: /srv/env]
  several:
    pip.installed: [pkgs: ['bravo >= 1.0, < 2', Charlie], bin_env: /srv/env]
  listed:
    pip.installed: [requirements: salt://requirements.txt, bin_env: /srv/env]
  nothing:
    pip.installed: [bin_env: /srv/env]
  delta:
    pip.removed: [bin_env: /srv/env]
  current:
    pip.uptodate: [bin_env: /srv/env, onlyif: test -e /srv/drifted]
drift: /srv/env/bin/python -m pip -q uninstall -y alpha; touch /srv/drifted
probe: ls /srv/env/lib/*/site-packages
differences:
  - step: second
    state: listed
    field: changes
    because: Salt takes a line of pip's chatter for a change
    ours: {}
  - {step: second, state: listed, field: comment, because: Salt takes a line of pip's chatter for a change, ours: Requirements were already installed.}
  - step: drifted
    state: listed
    field: changes
    because: Salt takes a line of pip's chatter for a change
    ours: {}
  - {step: drifted, state: listed, field: comment, because: Salt takes a line of pip's chatter for a change, ours: Requirements were already installed.}
