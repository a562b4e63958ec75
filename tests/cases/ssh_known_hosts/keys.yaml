about: given keys are stored plainly or hashed, replaced and removed; a closed port fails
setup: |
  printf 'old.test ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIGFhYWFhYWFhYWFhYWFhYWFhYWFhYWFhYWFhYWFhYWFh\nmoved.test ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIGFhYWFhYWFhYWFhYWFhYWFhYWFhYWFhYWFhYWFhYWFh\n' > /etc/ssh/ssh_known_hosts
sls: |
  hashed.test:
    ssh_known_hosts.present: [user: fred, key: AAAAC3NzaC1lZDI1NTE5AAAAIGFhYWFhYWFhYWFhYWFhYWFhYWFhYWFhYWFhYWFhYWFh, enc: ssh-ed25519]
  moved.test:
    ssh_known_hosts.present: [key: AAAAC3NzaC1lZDI1NTE5AAAAIGJiYmJiYmJiYmJiYmJiYmJiYmJiYmJiYmJiYmJiYmJi, enc: ssh-ed25519, hash_known_hosts: false]
  port.test:
    ssh_known_hosts.present: [key: AAAAC3NzaC1lZDI1NTE5AAAAIGNjY2NjY2NjY2NjY2NjY2NjY2NjY2NjY2NjY2NjY2Nj, enc: ssh-ed25519, port: 2222, hash_known_hosts: false]
  old.test: ssh_known_hosts.absent
  127.0.0.1:
    ssh_known_hosts.present: [port: 1, hash_known_hosts: false]
drift: rm -r /home/fred/.ssh
probe: |
  cat /etc/ssh/ssh_known_hosts
  stat -c '%U %a' /home/fred/.ssh /home/fred/.ssh/known_hosts 2>/dev/null || true
  ssh-keygen -F hashed.test -f /home/fred/.ssh/known_hosts 2>/dev/null | sed 's/^|1|[^ ]*/hashed/'
differences:
  - {step: first, state: old.test, field: comment, because: Salt quotes ssh-keygen and its backup, ours: /etc/ssh/ssh_known_hosts updated.}
  - step: first
    state: port.test
    field: changes/new
    because: Salt adds the port to this one form of entry
    ours: [{"hostname": "port.test", "enc": "ssh-ed25519", "key": "AAAAC3NzaC1lZDI1NTE5AAAAIGNjY2NjY2NjY2NjY2NjY2NjY2NjY2NjY2NjY2NjY2Nj"}]
