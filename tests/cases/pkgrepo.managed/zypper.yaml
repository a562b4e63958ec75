about: repositories of zypper are added, changed and removed
layers: [rpm-repo, zypper]
setup: |
  ln -s stable /srv/rpm/old; ln -s stable /srv/rpm/gone
  for name in old gone; do zypper -n addrepo --no-gpgcheck file:///srv/rpm/$name $name; done
sls: |
  fresh:
    pkgrepo.managed:
      - humanname: Fresh packages
      - baseurl: file:/srv/rpm/testing
      - gpgcheck: false
      - refresh: true
      - priority: 10
  hotel:
    pkg.installed: [fromrepo: fresh]
  old:
    pkgrepo.managed: [enabled: false]
  gone: pkgrepo.absent
probe: zypper -n repos --details | cut -d'|' -f2-4,6,7,9 | tr -s ' -'; rpm -qa
differences:
  - {step: dry, state: hotel, field: changes/hotel/new, ours: 'installed', because: "its repository is not there yet, and Salt shows a version from another"}
