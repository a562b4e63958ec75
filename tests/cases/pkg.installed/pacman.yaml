about: the package states, on the real pacman
layers: [pacman]
setup: cd /srv/pacman/old && pacman -U --noconfirm charlie-* delta-* foxtrot-*
sls: |
  alpha:
    pkg.installed: [sysupgrade: false]
  list:
    pkg.installed: [pkgs: [needy, bravo], sysupgrade: false]
  charlie:
    pkg.latest: [sysupgrade: false]
  delta: pkg.removed
  file:
    pkg.installed:
      - sources: [echo: /srv/pacman/echo-2.0-1-any.pkg.tar.gz]
      - sysupgrade: false
  everything: pkg.uptodate
probe: pacman -Q
differences:
  - {step: dry, state: charlie, field: changes/charlie/new, ours: '2.0-1', because: "Salt's dry run does not look up the version"}
