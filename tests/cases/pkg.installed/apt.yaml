about: names, lists, versions, ranges, repositories, files, holds and recommendations
layers: [apt-repo]
setup: |
  echo 'deb [signed-by=/srv/apt/key.gpg] file:/srv/apt testing main' >> /etc/apt/sources.list
  apt-get -qq update
  cd /srv/apt/pool/stable
  dpkg -i delta_2.0* echo_1.0* india_1.0* kilo_1.0* lima_1.0* mike_1.0* november_1.0*
  echo edited > /etc/echo.conf
  apt-mark hold lima mike
sls: |
  alpha: pkg.installed
  sudo: pkg.installed
  empty:
    pkg.installed: [pkgs: []]
  list:
    pkg.installed:
      - pkgs: [tar, bravo, {charlie: 1.0-1}]
  downgrade:
    pkg.installed: [name: delta, version: 1.0-1]
  keeps-edits:
    pkg.installed: [name: echo, version: latest]
  wildcard:
    pkg.installed: [name: foxtrot, version: '1.*']
  range:
    pkg.installed: [name: golf, version: '<2.0']
  other-suite:
    pkg.installed: [name: hotel, fromrepo: testing]
  newer-is-fine:
    pkg.installed: [name: india, version: '0.9', allow_updates: true]
  held:
    pkg.installed: [name: juliet, hold: true]
  held-later:
    pkg.installed: [name: kilo, hold: true]
  released:
    pkg.installed: [name: lima, hold: false]
  held-and-moved:
    pkg.installed: [name: mike, version: 2.0-1, hold: true]
  epoch:
    pkg.installed: [name: epochal, version: '1:1.0-1']
  needy:
    pkg.installed: [install_recommends: false]
  greedy: pkg.installed
  files:
    pkg.installed:
      - sources:
        - oscar: /srv/apt/pool/stable/oscar_1.0-1_all.deb
        - november: /srv/apt/pool/stable/november_2.0-1_all.deb
drift: |
  dpkg -r alpha oscar
  dpkg -i /srv/apt/pool/stable/charlie_2.0*
  apt-mark unhold juliet
probe: |
  dpkg-query -W -f '${Package} ${Version} ${Status} ${Maintainer}\n' | sed -n 's/ The test suite//p'
  cat /etc/echo.conf
mask: ['november, oscar|oscar, november'] # Salt's order varies
differences:
  - {step: dry, state: range, field: changes/golf/new, ours: '1.0-1', because: "Salt's dry run does not look up the version"}
  - {step: dry, state: other-suite, field: changes/hotel/new, ours: '3.0-1', because: "Salt's dry run disregards fromrepo"}
