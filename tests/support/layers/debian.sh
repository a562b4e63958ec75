# shellcheck shell=bash
# The accounts and settings of a Debian host.

key=/run/build/home/layers/key/id_ed25519.pub
usermod -p '*' root
useradd -m -s /bin/sh -p '*' deploy
useradd -m -s /bin/sh fred
echo fred:foobarbaz | chpasswd
for user in root deploy; do
  folder=$(getent passwd "$user" | cut -d: -f6)/.ssh
  install -d -o "$user" -g "$user" -m 700 "$folder"
  install -o "$user" -g "$user" -m 600 "$key" "$folder/authorized_keys"
done
printf 'deploy ALL=(ALL) NOPASSWD: ALL\nfred ALL=(ALL) ALL\n' > /etc/sudoers.d/fleet
chmod 440 /etc/sudoers.d/fleet
printf 'permit nopass deploy\npermit fred\n' > /etc/doas.conf

# The fleet's servers keep their files apart, so that a state may rewrite /etc/ssh.
mkdir /etc/fleet
cp -p /etc/ssh/ssh_host_*_key* /etc/fleet/
tinysshd-makekey /etc/fleet/tinyssh
tinysshd-printkey /etc/fleet/tinyssh > /etc/fleet/tinyssh.pub

# Hosts have no network: a test that installs packages brings a repository of its own.
: > /etc/apt/sources.list
find /var/lib/apt/lists /var/cache/apt -type f -delete
rm /usr/sbin/policy-rc.d

# Under systemd, boot only the journal and the bus.
find /etc/systemd/system -type l -path '*.wants/*' -delete
find /etc/rc[2-5].d -name 'S*' ! -name '*dbus' -printf '%f\n' | sed 's/^S..//' | sort -u |
  while read -r service; do update-rc.d "$service" disable; done
systemctl mask console-getty.service getty.target systemd-logind.service systemd-remount-fs.service \
  systemd-modules-load.service systemd-sysctl.service systemd-binfmt.service systemd-firstboot.service \
  systemd-journald-audit.socket systemd-tmpfiles-clean.timer modprobe@.service ldconfig.service \
  proc-sys-fs-binfmt_misc.automount dev-hugepages.mount sys-fs-fuse-connections.mount \
  sys-kernel-config.mount sys-kernel-debug.mount sys-kernel-tracing.mount
printf '[Journal]\nStorage=volatile\nReadKMsg=no\n' > /etc/systemd/journald.conf
echo 'd /run/sshd 0755 root root' > /etc/tmpfiles.d/sshd.conf
