about: the package states, on the real zypper
layers: [rpm-repo, zypper]
setup: cd /srv/rpm/stable/noarch && rpm -i delta-2.0* echo-1.0* foxtrot-2.0* india-1.0*
sls: |
  alpha: pkg.installed
  list:
    pkg.installed:
      - pkgs: [needy, {bravo: 1.0-1}, {charlie: '<2.0'}, {epochal: '1:1.0-1'}]
  downgrade:
    pkg.installed: [name: delta, version: 1.0-1]
  echo: pkg.latest
  foxtrot: pkg.removed
  file:
    pkg.installed:
      - sources: [golf: /srv/rpm/stable/noarch/golf-1.0-1.noarch.rpm]
      - skip_verify: true
  held:
    pkg.installed: [name: india, hold: true]
  no-such-package: pkg.installed
probe: rpm -qa | sort
differences:
  - {step: dry, state: list, field: changes/bravo/new, ours: '1.0-1', because: "Salt's dry run does not look up the version"}
  - {step: dry, state: list, field: changes/charlie/new, ours: '1.0-1', because: "Salt's dry run does not look up the version"}
  - {step: dry, state: list, field: changes/epochal/new, ours: '1:1.0-1', because: "Salt's dry run does not look up the version"}
  - {step: dry, state: downgrade, field: changes/delta/new, ours: '1.0-1', because: "Salt's dry run does not look up the version"}
  - {step: dry, state: echo, field: changes/echo/new, ours: '2.0-1', because: "Salt's dry run does not look up the version"}
  - step: first
    state: no-such-package
    field: comment
    because: every package manager's errors have one layout
    ours: "Problem encountered installing package(s). Additional info follows:\n\nerrors:\n    - Package 'no-such-package' not found."
  - step: second
    state: no-such-package
    field: comment
    because: as above
    ours: "Problem encountered installing package(s). Additional info follows:\n\nerrors:\n    - Package 'no-such-package' not found."
  - {step: dry, state: held, field: result, ours: null, because: Salt locks the package in a dry run}
  - {step: dry, state: held, field: changes, ours: {}, because: as above}
  - step: dry
    state: held
    field: comment
    because: as above
    ours: "All specified packages are already installed.\nPackage india is set to be held."
  - {step: first, state: held, field: changes, ours: {india: {old: '', new: hold}}, because: as above}
  - step: first
    state: held
    field: comment
    because: as above
    ours: "All specified packages are already installed.\nPackage india is now being held."
