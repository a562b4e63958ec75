about: modules are loaded, removed and listed for the next boot, by stand-ins for the kernel's tools
setup: |
  mkdir -p /lib/modules/$(uname -r) /etc/modules-load.d
  (cd /lib/modules/$(uname -r); touch bonding.ko dummy.ko floppy.ko)
  echo 'floppy 100 0' > /run/loaded
  echo floppy | tee /etc/modules > /etc/modules-load.d/salt_managed.conf
  rm -f /usr/sbin/modprobe /usr/sbin/rmmod /usr/sbin/lsmod /usr/bin/lsmod
  cd /usr/sbin
  printf '#!/bin/sh\ncat /run/loaded\n' > lsmod
  printf '#!/bin/sh\n[ $1 != nothing ] && echo "$1 100 0" >> /run/loaded\n' > modprobe
  printf '#!/bin/sh\ngrep -v "^$1 " /run/loaded > /run/left; cat /run/left > /run/loaded\n' > rmmod
  chmod +x lsmod modprobe rmmod
  [ ! -e /proc/modules ] || mount --bind /run/loaded /proc/modules
sls: |
  bonding:
    kmod.present: [persist: true]
  several:
    kmod.present: [mods: [bonding, dummy]]
  floppy:
    kmod.absent: [persist: true]
  nothing: kmod.present
drift: rmmod dummy
probe: cat /run/loaded /etc/modules /etc/modules-load.d/salt_managed.conf
differences:
  - {step: second, state: several, field: comment, because: Salt lists them in no set order, ours: 'Kernel modules bonding, dummy are already present'}
