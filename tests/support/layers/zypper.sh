# shellcheck shell=bash
# On `rpm-repo`: a host that calls itself openSUSE, and manages packages with the real zypper.

apt-get update
apt-get install zypper
rm /etc/os-release /etc/debian_version
printf 'NAME="openSUSE Leap"\nID=opensuse-leap\nID_LIKE="suse opensuse"\nVERSION_ID=15.6\n' > /etc/os-release

zypper --non-interactive addrepo --no-gpgcheck file:///srv/rpm/stable stable
