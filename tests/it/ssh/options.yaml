- about: ssh_config supplies what the roster leaves out, and the first value wins
  usual_files: true
  config: |
    Host * !web
      User nobody
    Host db w?b  # a comment
      HostName=127.0.0.1
      port @PORT
      User "deploy"
      IdentityFile ~/key-of-%r
    Host *
      User root
  prepare: key k; cp $KEY key-of-deploy
  roster: {host: web, port: null, user: null, priv: "@SITE/k"}
  stdout: deploy
- about: the roster wins over ssh_options, and they over ssh_config
  config: Port 1
  roster: {port: null, ssh_options: [Port=@PORT, User=deploy]}
- about: Include, Match and a file saved as UTF-16
  config: |
    Host other
      Include never
    Host *
      Include parts/*.conf
    Match host 127.0.0.1 originalhost web !user nobody exec "test %p = @PORT"
      User deploy
  prepare: |
    mkdir .ssh/parts; printf 'Host *\nPort 1\n' >.ssh/never
    printf 'Host web\r\nHostName 127.0.0.1\r\nPort @PORT\r\nHost none\r\n' | iconv -t UTF-16 >.ssh/parts/web.conf
  roster: {host: web, port: null, user: null}
  stdout: deploy
- about: Match final sees the real host name
  config: "Host 127.0.0.1\nUser deploy\nHost web\nHostName 127.0.0.1\nMatch final all\n"
  roster: {host: web, user: null}
  stdout: deploy
- about: a file that includes itself
  config: Include config
  error: [".ssh/config:1", include itself]
- about: a bad value names its line
  config: "\nStrictHostKeyChecking perhaps"
  error: [".ssh/config:2: StrictHostKeyChecking must be", perhaps]
  connections: 0
- about: an unsupported option that bears on security
  config: RevokedHostKeys ~/revoked
  error: [".ssh/config:1: RevokedHostKeys", "transport: openssh"]
  connections: 0
- about: an extra check of the host's key is not skipped
  config: CheckHostIP yes
  error: [".ssh/config:1: CheckHostIP", "transport: openssh"]
- about: it troubles only the hosts that it applies to
  config: "IgnoreUnknown Odd*\nOddity 1\nControlMaster auto\nGSSAPIAuthentication yes\nHost db\nRevokedHostKeys ~/revoked"
- about: Kerberos by ssh_options
  args: [--ssh-option, GSSAPIAuthentication=yes]
  error: ["ssh_options: GSSAPIAuthentication", "transport: openssh"]
- about: a misspelt option
  roster: {ssh_options: [StrictHostKeyCheking=yes]}
  error: [StrictHostKeyCheking is not a known]
- about: a config that anyone can write
  prepare: chmod 666 .ssh/config
  error: [Bad owner or permissions]
- about: SetEnv and SendEnv
  sshd: AcceptEnv COLOUR LANG
  config: "SetEnv COLOUR=\"dark red\"\nSendEnv LA?G"
  command: echo $COLOUR $LANG
  stdout: dark red C.UTF-8
- about: ProxyCommand, quoted as salt-ssh needs it
  roster: {ssh_options: ['ProxyCommand="ssh -F none -i @CLIENT_KEY -o UserKnownHostsFile=@SITE/.ssh/known_hosts -p %p %r@%h /usr/sbin/sshd -i -f /etc/fleet/sshd_config"']}
- about: a ProxyCommand that fails is quoted
  config: ProxyCommand echo no way to %h >&2
  args: [--retries=0]
  error: ["ProxyCommand said: no way to 127.0.0.1"]
- about: a roster's text stays text in a ProxyCommand
  config: ProxyCommand true %r
  roster: {user: $(touch ran)}
  error: [cannot put, into a shell command]
  check: test ! -e ran
- about: a ProxyJump that leads to itself
  config: ProxyJump 127.0.0.1:@PORT
  error: [circle]
  connections: 0
- about: a bastion that does not forward
  sshd: AllowTcpForwarding no
  roster: {ssh_options: ["ProxyJump=deploy@127.0.0.1:@PORT"]}
  error: [does not allow connections]
- about: a bastion that cannot reach the host
  roster: {port: 1, ssh_options: ["ProxyJump=deploy@127.0.0.1:@PORT"]}
  args: [--retries=0]
  error: [bastion could not connect to 127.0.0.1 port 1]
- about: a refused forward is an error if so asked
  sshd: AllowTcpForwarding no
  config: "ExitOnForwardFailure yes\nRemoteForward 8000 127.0.0.1:@PORT"
  args: [--retries=0]
  error: [refused to forward its port 8000]
