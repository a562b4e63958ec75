about: names are added, moved, commented and removed
setup: |
  printf '127.0.0.1 localhost web1\n# ours\n10.0.0.1 db old\n10.0.0.2 cache\n10.0.0.5 a b\n' > /etc/hosts
sls: |
  app:
    host.present: [ip: 10.0.0.1]
  cache:
    host.present: [ip: [10.0.0.3], clean: true, comment: moved]
  old:
    host.absent: [ip: 10.0.0.1]
  10.0.0.5:
    host.only: [hostnames: [c, d]]
drift: echo '10.0.0.9 cache' >> /etc/hosts
probe: tr -s '\t' ' ' < /etc/hosts | sed 's/ $//'
calls: [hosts.list_hosts]
