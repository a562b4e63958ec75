# shellcheck shell=bash
# Leaves in /busybox a root with BusyBox and Dropbear alone: no Python, bash, sftp or coreutils.

root=/busybox
install -D /bin/busybox $root/bin/busybox
chroot $root /bin/busybox --install -s /bin
for file in /usr/sbin/dropbear $(ldd /usr/sbin/dropbear | grep -o '/[^ ]*'); do
  install -D "$file" "$root$file"
done
mkdir -p $root/{etc/fleet,proc,sys,dev,run,var,srv,home}
mkdir -m 1777 $root/{tmp,var/tmp}
mkdir -m 700 $root/root
cp -a /root/.ssh $root/root/
printf 'root:x:0:0:root:/root:/bin/sh\nnobody:x:65534:65534:nobody:/:/bin/false\n' > $root/etc/passwd
printf 'root:x:0:\nnogroup:x:65534:\n' > $root/etc/group
printf 'ID=busybox\nNAME=BusyBox\n' > $root/etc/os-release
dropbearconvert openssh dropbear /etc/fleet/ssh_host_ed25519_key $root/etc/fleet/dropbear_key
cp /etc/fleet/ssh_host_ed25519_key.pub $root/etc/fleet/
