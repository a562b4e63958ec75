about: latest, removed, purged, held and uptodate, in the order of a clean-up
layers: [apt-repo]
setup: |
  cd /srv/apt/pool/stable
  dpkg -i alpha_1.0* charlie_2.0* delta_1.0* echo_2.0* foxtrot_2.0* golf_2.0* hotel_2.0* india_2.0* \
    juliet_1.0* kilo_2.0* lima_1.0* mike_2.0*
  dpkg -r hotel
  apt-mark hold kilo
sls: |
  alpha: pkg.latest
  several:
    pkg.latest: [pkgs: [bravo, charlie, delta]]
  echo: pkg.removed
  some-absent:
    pkg.removed: [pkgs: [foxtrot, papa]]
  other-version:
    pkg.removed: [name: india, version: 1.0-1]
  this-version:
    pkg.removed: [name: mike, version: '>=2.0']
  kilo: pkg.unheld
  golf: pkg.purged
  hotel: pkg.purged
  juliet: pkg.held
  everything: pkg.uptodate
probe: |
  dpkg-query -W -f '${Package} ${Version} ${Status} ${Maintainer}\n' | sed -n 's/ The test suite//p'
  ls /etc/echo.conf /etc/golf.conf /etc/hotel.conf
differences:
  - {step: dry, state: juliet, field: result, ours: null, because: Salt reports success for a change to come}
  - {step: dry, state: kilo, field: result, ours: null, because: as above}
