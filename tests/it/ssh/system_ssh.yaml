- about: a key, and an algorithm that only OpenSSH has
  sshd: MACs umac-128@openssh.com
  config: "Ciphers aes128-ctr\nHost web\nHostName 127.0.0.1"
  roster: {transport: openssh, host: web, user: null}
  connections: 1
  check_host: for _ in $(seq 3000); do pgrep sshd || exit 0; sleep 0.01; done; exit 1
- about: a password
  roster: {transport: openssh, user: fred, passwd: foobarbaz}
  args: [-l, debug]
  stdout: fred
- about: a wrong password is sent once
  roster: {transport: openssh, user: fred, passwd: wrong}
  error: [Permission denied]
  connections: 1
  check_host: test $(grep -c 'Failed password' /run/sshd.log) = 1
- about: an encrypted key
  prepare: "key k -N foobarbaz; cp k.pub authorized"
  roster: {transport: openssh, priv: "@SITE/k", priv_passwd: foobarbaz}
- about: an unknown host key
  prepare: ": >.ssh/known_hosts"
  roster: {transport: openssh}
  error: [The host key needs to be accepted]
- about: the command's own 255 is a result
  roster: {transport: openssh}
  command: echo ran; exit 255
  error: [ran]
- about: the user's ControlMaster is started, and outlives the job
  config: "ControlMaster auto\nControlPath @SITE/control\nControlPersist 60"
  roster: {transport: openssh}
  check: ssh -F none -S control -O exit 127.0.0.1
- about: a master that is up is used
  config: ControlPath @SITE/control
  prepare: |
    key k
    ssh -F .ssh/config -MN -o ControlPersist=60 -o UserKnownHostsFile=.ssh/known_hosts -i $KEY -p @PORT root@127.0.0.1
  roster: {transport: openssh, priv: "@SITE/k"}
  connections: 1
  check: ssh -F none -S control -O exit 127.0.0.1
