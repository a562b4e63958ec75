about: the package states, on the real dnf
layers: [rpm-repo, dnf]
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
    ours: "Problem encountered installing package(s). Additional info follows:\n\nerrors:\n    - Error: Unable to find a match: no-such-package"
  - step: second
    state: no-such-package
    field: comment
    because: as above
    ours: "Problem encountered installing package(s). Additional info follows:\n\nerrors:\n    - Error: Unable to find a match: no-such-package"
