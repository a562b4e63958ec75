about: the disk, status and ps queries; of counters that move, only the names
setup: |
  mkdir /srv/small && mount -t tmpfs -o size=1m,nr_inodes=100 small /srv/small
  head -c 262144 /dev/zero >/srv/small/file
  truncate -s 1M /srv/swap && chmod 600 /srv/swap
  mkswap -L spare -U 01234567-89ab-4def-8123-456789abcdef /srv/swap
  ln -sf /proc/self/mounts /etc/mtab
  cp /bin/sleep /srv/a-sleeper-with-a-long-name
  setsid /srv/a-sleeper-with-a-long-name 600 </dev/null >/dev/null 2>&1 &
  echo $! >/srv/pid
files:
  report: |
    {%- set pid = salt['file.read']('/srv/pid') | int %}
    {{ salt['disk.usage']()['/srv/small'] | json }} {{ salt['disk.percent']('/srv/small') }}
    {{ salt['disk.inodeusage']()['/srv/small'] | json }} {{ salt['disk.blkid']('/srv/swap') | json }}
    {{ salt['status.diskusage']('/srv/small') | json }} {{ salt['status.diskusage']('tmp?s')['/srv/small'] | json }}
    {{ salt['status.uptime']() | sort }} {{ salt['status.loadavg']() | sort }}
    {{ salt['status.meminfo']().MemTotal.unit }} {{ salt['status.cpustats']().cpu | sort }}
    {{ salt['status.netdev']().lo | sort }} {{ salt['status.netstats']().TcpExt.SyncookiesSent }}
    {{ salt['status.vmstats']().pgfault > 0 }} {{ salt['status.nproc']() > 0 }} {{ salt['status.version']()[:13] }}
    {{ salt['status.cpuinfo']().processor | int < grains.num_cpus }} {{ salt['status.all_status']() | sort }}
    {{ salt['status.procs']()[pid | string] | json }}
sls: |
  /report:
    file.managed:
      - source: salt://report
      - template: jinja
steps: [first]
probe: cat /report 2>/dev/null || true
