about: settings are made and kept, against a stand-in for the kernel
setup: |
  mount -t tmpfs stand-in /proc/sys
  mkdir -p /proc/sys/vm /proc/sys/net/ipv4 /proc/sys/kernel
  echo 60 > /proc/sys/vm/swappiness
  echo 1 > /proc/sys/net/ipv4/ip_forward
  printf '1\t2\n' > /proc/sys/net/ipv4/ip_local_port_range
  printf '# ours\nvm.swappiness=60\n' > /etc/sysctl.conf
sls: |
  vm.swappiness:
    sysctl.present: [value: 10]
  net.ipv4.ip_forward:
    sysctl.present: [value: 1]
  net.ipv4.ip_local_port_range:
    sysctl.present: [value: 1024 65000, config: /etc/sysctl.d/ports.conf]
  vm.nothing:
    sysctl.present: [value: 1, config: /etc/unprobed.conf]
drift: echo 33 > /proc/sys/vm/swappiness
probe: cat /proc/sys/vm/* /proc/sys/net/ipv4/* /etc/sysctl.conf /etc/sysctl.d/ports.conf 2>/dev/null || true
