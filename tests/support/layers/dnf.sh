# shellcheck shell=bash
# On `rpm-repo`: a host that calls itself Rocky Linux, and manages packages with the real dnf.

apt-get update
apt-get install dnf dnf-plugins-core
rm /etc/os-release /etc/debian_version
printf 'NAME="Rocky Linux"\nID=rocky\nID_LIKE="rhel centos fedora"\nVERSION_ID=9.4\n' > /etc/os-release

mkdir -p /etc/yum.repos.d /etc/dnf/{vars,plugins}
echo 9 > /etc/dnf/vars/releasever
printf '[main]\nenabled=1\nlocklist=/etc/dnf/plugins/versionlock.list\n' > /etc/dnf/plugins/versionlock.conf
touch /etc/dnf/plugins/versionlock.list
printf '[%s]\nname=%s\nbaseurl=file:///srv/rpm/%s\ngpgcheck=0\nenabled=%s\n\n' \
  stable Stable stable 1 testing Testing testing 0 > /etc/yum.repos.d/local.repo

# Debian ships every plugin in one package. Salt looks for this one under its name on Rocky.
printf '[main]\nenabled=0\n' > /etc/dnf/plugins/local.conf
printf '%s\n' 'Name: python3-dnf-plugin-versionlock' 'Version: 4' 'Release: 1' 'Summary: a marker' \
  'License: none' 'BuildArch: noarch' '%description' '%files' > /tmp/spec
rpmbuild --quiet -bb /tmp/spec --define '_topdir /tmp/rpmbuild'
rpm --install /tmp/rpmbuild/RPMS/noarch/*.rpm
