about: keys by name, as whole lines and from a file are added, updated and removed
setup: |
  useradd -m ann; useradd -m bob
  su ann -c 'mkdir ~/.ssh; printf "# mine\nssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIGFhYWFhYWFhYWFhYWFhYWFhYWFhYWFhYWFhYWFhYWFh old\nssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIGJiYmJiYmJiYmJiYmJiYmJiYmJiYmJiYmJiYmJiYmJi gone" > ~/.ssh/authorized_keys'
  su bob -c 'mkdir ~/.ssh; echo "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIGRkZGRkZGRkZGRkZGRkZGRkZGRkZGRkZGRkZGRkZGRk stranger" > ~/.ssh/authorized_keys'
  mkdir /etc/ssh/keys
files:
  team.pub: "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIGNjY2NjY2NjY2NjY2NjY2NjY2NjY2NjY2NjY2NjY2Nj c@team\n"
sls: |
  updated:
    ssh_auth.present: [name: AAAAC3NzaC1lZDI1NTE5AAAAIGFhYWFhYWFhYWFhYWFhYWFhYWFhYWFhYWFhYWFhYWFh, user: ann, enc: ed25519, comment: new, options: [no-pty, 'from="10.0.0.1,10.0.0.2"']]
  removed:
    ssh_auth.absent: [name: AAAAC3NzaC1lZDI1NTE5AAAAIGJiYmJiYmJiYmJiYmJiYmJiYmJiYmJiYmJiYmJiYmJi, user: ann]
  whole-line:
    ssh_auth.present: [name: 'no-pty ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIGFhYWFhYWFhYWFhYWFhYWFhYWFhYWFhYWFhYWFhYWFh laptop', user: fred]
  team:
    ssh_auth.present: [user: fred, source: salt://team.pub]
  central:
    ssh_auth.present: [name: AAAAC3NzaC1lZDI1NTE5AAAAIGJiYmJiYmJiYmJiYmJiYmJiYmJiYmJiYmJiYmJiYmJi, enc: ssh-ed25519, user: fred, config: /etc/ssh/keys/%u]
  exactly:
    ssh_auth.manage: [user: bob, ssh_keys: ['ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIGNjY2NjY2NjY2NjY2NjY2NjY2NjY2NjY2NjY2NjY2Nj c']]
  invalid:
    ssh_auth.present: [name: 'not*base64', user: fred]
drift: rm -r /home/fred/.ssh
probe: |
  find /home/ann/.ssh /home/bob/.ssh /home/fred/.ssh /etc/ssh/keys -printf '%p %u %m\n' 2>/dev/null | sort
  cat /home/ann/.ssh/* /home/bob/.ssh/* /home/fred/.ssh/* /etc/ssh/keys/* 2>/dev/null || true
calls: [ssh.auth_keys fred]
differences:
  - {step: dry, state: invalid, field: result, because: Salt's dry run does not look at the key, ours: false}
  - step: dry
    state: invalid
    field: comment
    because: Salt's dry run does not look at the key
    ours: Invalid public ssh key, most likely has spaces or invalid syntax
  - step: dry
    field: exit
    because: Salt's dry run does not look at the key
    ours: 20
  - {state: exactly, field: name, because: Salt leaves the name empty, ours: exactly}
