# shellcheck shell=bash
# rpm as Debian builds it, and two repositories for the layers `dnf` and `zypper` to use.
#
# /srv/rpm/stable    alpha … juliet in 1.0-1 and 2.0-1; epochal 1:1.0-1; needy, which needs libneed
# /srv/rpm/testing   alpha … juliet in 3.0-1

apt-get update
apt-get install rpm createrepo-c
mkdir -p /etc/rpm /srv/rpm/{stable,testing}
echo '%_dbpath /var/lib/rpm' > /etc/rpm/macros
rpm --initdb

# Usage: package REPOSITORY NAME VERSION [TAG_LINE]...
package() {
  local repository=$1 name=$2 version=$3
  shift 3
  printf '%s\n' "Name: $name" "Version: $version" 'Release: 1' 'Summary: a package to test with' \
    'License: none' 'BuildArch: noarch' "$@" '%description' 'A package to test with.' \
    '%install' "mkdir -p %{buildroot}/opt; echo $version > %{buildroot}/opt/$name" \
    '%files' "/opt/$name" > /tmp/spec
  rpmbuild --quiet -bb /tmp/spec --define '_topdir /tmp/rpmbuild' --define '__os_install_post %{nil}' \
    --define "_rpmdir /srv/rpm/$repository"
}

for name in alpha bravo charlie delta echo foxtrot golf hotel india juliet; do
  package stable $name 1.0
  package stable $name 2.0
  package testing $name 3.0
done
package stable epochal 1.0 'Epoch: 1'
package stable libneed 1.0
package stable needy 1.0 'Requires: libneed'
createrepo_c /srv/rpm/stable
createrepo_c /srv/rpm/testing
