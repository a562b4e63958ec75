about: file systems are mounted, remounted, unmounted and kept in the fstab
setup: |
  mkdir -p /mnt/old /mnt/opts /srv/data
  mount -t tmpfs old /mnt/old; mount -t tmpfs opts /mnt/opts
  printf '# ours\nold /mnt/old tmpfs defaults 0 0\n/dev/sdz1 /mnt/gone ext4 defaults 0 2\n' > /etc/fstab
  printf 'Filename Type Size Used Priority\n' > /run/swaps
  mount --bind /run/swaps /proc/swaps
  printf '#!/bin/sh\necho "$1 file 1024 0 -2" >> /run/swaps\n' > /usr/sbin/swapon
sls: |
  /mnt/new:
    mount.mounted: [device: new, fstype: tmpfs, mkmnt: true, opts: 'size=1m,nosuid']
  /mnt/opts:
    mount.mounted: [device: opts, fstype: tmpfs, opts: [noexec]]
  /mnt/bound:
    mount.mounted: [device: /srv/data, fstype: none, opts: bind, mkmnt: true, persist: false]
  /mnt/old:
    mount.unmounted: [persist: true, device: old]
  /mnt/missing:
    mount.mounted: [device: x, fstype: tmpfs]
  /swapfile: mount.swap
  /dev/sdz2:
    mount.fstab_present: [fs_file: /mnt/later, fs_vfstype: ext4, fs_mntops: noauto, mount: false]
  /dev/sdz1:
    mount.fstab_absent: [fs_file: /mnt/gone]
drift: umount /mnt/new
probe: cat /etc/fstab /proc/swaps; grep ' /mnt/' /proc/mounts | cut -d' ' -f1-4 | sed 's/,lowerdir.*//'
calls: [mount.fstab]
