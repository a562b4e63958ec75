about: repositories of dnf are added, changed and removed
layers: [rpm-repo, dnf]
setup: |
  printf '# Kept.\n[old]\nname=Old\nbaseurl=file:///srv/rpm/stable\n' > /etc/yum.repos.d/old.repo
  printf '[gone]\nname=Gone\nbaseurl=file:///srv/rpm/stable\n' > /etc/yum.repos.d/gone.repo
sls: |
  fresh:
    pkgrepo.managed:
      - humanname: Fresh packages
      - baseurl: file:///srv/rpm/testing
      - gpgcheck: 0
      - priority: 10
      - comments: [from a state]
  hotel:
    pkg.installed: [fromrepo: fresh]
  old:
    pkgrepo.managed:
      - humanname: Old
      - mirrorlist: file:///srv/rpm/mirrors
      - enabled: false
  gone: pkgrepo.absent
  nowhere:
    pkgrepo.managed: [humanname: Nowhere]
probe: cd /etc/yum.repos.d && grep . *; rpm -qa
differences:
  - {step: dry, state: hotel, field: changes/hotel/new, ours: 'installed', because: "its repository is not there yet, and Salt shows a version from another"}
  - {step: dry, state: nowhere, field: result, ours: false, because: a dry run foresees the failure}
  - {step: dry, state: nowhere, field: changes, ours: {}, because: as above}
  - step: dry
    state: nowhere
    field: comment
    because: as above
    ours: "Failed to configure repo 'nowhere': The repo does not exist and needs to be created, but none of baseurl, mirrorlist, metalink was given"
  - {step: dry, field: exit, ours: 20, because: as above}
