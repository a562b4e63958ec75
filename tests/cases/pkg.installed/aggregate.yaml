about: aggregated states leave the same packages as in Salt, and each reports its own
layers: [apt-repo]
steps: [first, second]
sls: |
  alpha: {pkg.installed: [aggregate: true, pkgs: [alpha]]}
  bravo: {pkg.installed: [aggregate: true]}
  charlie: {pkg.installed: [aggregate: true, require: [alpha]]}
  delta: {pkg.installed: [aggregate: false]}
probe: dpkg-query -W alpha bravo charlie delta 2>&1 || true
differences:
  - {step: first, state: alpha, field: changes/bravo, ours: (absent), because: &own "Salt's first state reports all, so no watcher of the others fires"}
  - {step: first, state: alpha, field: comment, ours: 'The following packages were installed/updated: alpha', because: *own}
  - {step: first, state: bravo, field: changes/bravo, ours: {old: '', new: 2.0-1}, because: *own}
  - {step: first, state: bravo, field: comment, ours: 'The following packages were installed/updated: bravo', because: *own}
