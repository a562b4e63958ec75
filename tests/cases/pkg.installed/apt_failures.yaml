about: a package that is unknown or breaks, a version that nobody has, and a reinstall
layers: [apt-repo]
setup: |
  dpkg -i /srv/apt/pool/stable/delta_2.0*
  rm /usr/share/delta/version
steps: [dry, first]
sls: |
  no-such-package: pkg.installed
  no-such-version:
    pkg.installed: [name: alpha, version: '9.9']
  no-such-range:
    pkg.installed: [name: bravo, version: '>5']
  both:
    pkg.installed: [pkgs: [alpha], sources: [alpha: /alpha.deb]]
  again:
    pkg.installed: [name: delta, reinstall: true]
  latest-of-nothing:
    pkg.latest: [name: no-such-package]
  half-done:
    pkg.installed: [pkgs: [broken, charlie]]
probe: cat /usr/share/delta/version /usr/share/charlie/version
# We add the end of dpkg's output, which holds the cause.
mask: ['(?s)(?<=error code \(1\))(\s+The end of its output.*the disk is on fire.*)?$']
