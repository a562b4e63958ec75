# shellcheck shell=bash
# The programs that every Debian host has. Slow to build, so settings go in debian.sh.

printf '#!/bin/sh\nexit 101\n' > /usr/sbin/policy-rc.d
chmod 755 /usr/sbin/policy-rc.d
printf 'path-exclude=/usr/share/%s/*\n' doc man info > /etc/dpkg/dpkg.cfg.d/no-docs

apt-get update
apt-get install \
  openssh-server openssh-client dropbear-bin tinysshd busybox-static sudo opendoas \
  systemd systemd-sysv dbus cron kmod procps iproute2 netbase \
  python3 python3-apt python3-venv python3-pip tcsh fish zsh \
  git curl ca-certificates gnupg locales tzdata debconf-utils apt-utils \
  xz-utils bzip2 zstd zip unzip patch file attr acl libcap2-bin
