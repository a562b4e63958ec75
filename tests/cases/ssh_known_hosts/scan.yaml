about: a server is asked for its key, which must have the fingerprint if one is given
setup: |
  mkdir -p /run/sshd
  /usr/sbin/sshd -f /dev/null -h /etc/fleet/ssh_host_ed25519_key -o ListenAddress=127.0.0.1:2222 -o PidFile=none
sls: |
  127.0.0.1:
    ssh_known_hosts.present: [user: fred, port: 2222, enc: ssh-ed25519, hash_known_hosts: false]
  impostor:
    ssh_known_hosts.present: [name: 127.0.0.1, port: 2222, fingerprint: '00:aa', hash_known_hosts: false]
steps: [first, second]
mask: ['AAAAC3[A-Za-z0-9+/]+', '([0-9a-f]{2}:){31}[0-9a-f]{2}']
probe: cat /home/fred/.ssh/known_hosts /etc/ssh/ssh_known_hosts 2>/dev/null || true
