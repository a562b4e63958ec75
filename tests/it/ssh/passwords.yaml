- about: a password, which the log does not show
  roster: &fred {user: fred, passwd: foobarbaz}
  args: [-l, trace]
  stdout: fred
- about: a wrong password is sent once
  sshd: &both "KbdInteractiveAuthentication yes\nUsePAM yes\nLogLevel VERBOSE"
  setup: &no_delay sed -i 's/pam_unix.so/& nodelay/' /etc/pam.d/common-auth
  roster: {user: fred, passwd: wrong}
  error: [Permission denied, "password: refused"]
  connections: 1
  check_host: test $(grep -cE 'Failed (password|keyboard)' /run/sshd.log) = 1
- about: keyboard-interactive
  sshd: &dialogue "PasswordAuthentication no\nKbdInteractiveAuthentication yes\nUsePAM yes"
  roster: *fred
  stdout: fred
- about: a wrong password by keyboard-interactive
  sshd: *dialogue
  setup: *no_delay
  roster: {user: fred, passwd: wrong}
  error: ["keyboard-interactive: refused"]
  connections: 1
- about: a key and then a password
  sshd: AuthenticationMethods publickey,password
  setup: echo deploy:foobarbaz | chpasswd
  roster: {user: deploy, passwd: foobarbaz}
  stdout: deploy
- about: a password and then a key
  sshd: AuthenticationMethods password,publickey
  setup: echo deploy:foobarbaz | chpasswd
  roster: {user: deploy, passwd: foobarbaz}
  stdout: deploy
- about: a second method that we lack
  sshd: AuthenticationMethods publickey,password
  error: [the host wants more]
- about: a password after a refused key, with one try per connection
  sshd: MaxAuthTries 1
  roster: *fred
  stdout: fred
- about: an expired password
  sshd: *dialogue
  setup: chage -d 0 fred
  roster: *fred
  error: [has expired]
- about: an expired account
  sshd: *both
  setup: chage -E 1 fred
  roster: *fred
  error: [has expired]
  connections: 1
- about: a password on Dropbear, behind a bastion
  setup: dropbearkey -t ed25519 -f /run/key; dropbear -r /run/key -p 2200 >/dev/null 2>&1
  roster: {user: fred, passwd: foobarbaz, port: 2200, ssh_options: ["ProxyJump=root@127.0.0.1:@PORT"]}
  args: [--no-host-keys]
  stdout: fred
- about: --key-deploy keeps a last line that has no newline
  setup: install -d -o fred ~fred/.ssh; printf '# mine' >~fred/.ssh/authorized_keys; chown fred ~fred/.ssh/*; chsh -s /bin/tcsh fred
  roster: *fred
  args: [--key-deploy]
  stdout: fred
  check_host: grep -x '# mine' ~fred/.ssh/authorized_keys; grep 'Accepted publickey for fred' /run/sshd.log
- about: --key-deploy adds nothing where the key works
  roster: {user: deploy, passwd: foobarbaz}
  args: [--key-deploy]
  stdout: deploy
  connections: 1
