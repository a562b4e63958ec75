# shellcheck shell=bash
# Leaves in /arm64 a root that holds aarch64 programs alone (BusyBox), and installs qemu to run them.

dpkg --add-architecture arm64
apt-get update
apt-get install qemu-user-static
cd /tmp || exit
apt-get download busybox-static:arm64
dpkg-deb --extract busybox-static_*.deb package
dpkg --remove-architecture arm64

root=/arm64
install -D "$(find package -type f -path '*/bin/busybox')" $root/bin/busybox
for applet in $(qemu-aarch64-static $root/bin/busybox --list); do
  [ "$applet" = busybox ] || ln -s busybox "$root/bin/$applet"
done
mkdir -p $root/{etc,proc,sys,dev,run,srv}
mkdir -p $root/var && mkdir -m 1777 $root/{tmp,var/tmp}
mkdir -m 700 $root/root
printf 'root:x:0:0:root:/root:/bin/sh\nnobody:x:65534:65534:nobody:/:/bin/false\n' > $root/etc/passwd
printf 'root:x:0:\nnogroup:x:65534:\n' > $root/etc/group
printf 'ID=busybox\nNAME=BusyBox\n' > $root/etc/os-release
