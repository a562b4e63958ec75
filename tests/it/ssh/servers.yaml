- about: Dropbear, with an RSA key
  server: dropbear
  prepare: key k -t rsa -b 2048; cp k.pub authorized
  roster: {priv: "@SITE/k"}
- about: TinySSH, after a key that it refuses
  server: tinyssh
  config: IdentityFile @CLIENT_KEY
  prepare: key k -t ecdsa
  roster: {priv: "@SITE/k"}
- about: hardened for FIPS
  sshd: |
    HostKey /etc/fleet/ssh_host_ecdsa_key
    KexAlgorithms ecdh-sha2-nistp384
    Ciphers aes256-ctr
    MACs hmac-sha2-512-etm@openssh.com
    MaxAuthTries 1
    MaxSessions 1
    AuthenticationMethods publickey
    DisableForwarding yes
    Banner /etc/issue
  args: [--no-host-keys]
- about: group exchange
  sshd: "KexAlgorithms diffie-hellman-group-exchange-sha256\nCiphers chacha20-poly1305@openssh.com"
- about: old algorithms are refused, with the option that allows them
  sshd: &old |
    HostKey /etc/fleet/ssh_host_rsa_key
    HostKeyAlgorithms ssh-rsa
    PubkeyAcceptedAlgorithms ssh-rsa
    KexAlgorithms diffie-hellman-group14-sha1
    Ciphers aes128-cbc
    MACs hmac-sha1
  error: [No matching key exchange method, KexAlgorithms=+diffie-hellman-group14-sha1]
  connections: 1
- about: old algorithms on request
  sshd: *old
  config: |
    HostKeyAlgorithms +ssh-rsa
    PubkeyAcceptedKeyTypes ^ssh-rsa
    KexAlgorithms +diffie-hellman-group14-sha1
    Ciphers +aes*-cbc,3des-cbc
    MACs +hmac-sha1
  prepare: key k -t rsa -b 2048; cp k.pub authorized
  roster: {priv: "@SITE/k"}
  args: [--no-host-keys]
- about: an algorithm that we are told to leave out
  sshd: Ciphers aes128-ctr
  config: Ciphers -*-ctr
  error: [No matching cipher]
- about: a terminal on request
  roster: {tty: true}
  command: test -t 0 && echo terminal
  stdout: terminal
- about: a command returns although its child holds the output open
  command: sleep 1000 & echo started
  stdout: started
- about: the same on Dropbear
  server: dropbear
  command: sleep 1000 & echo started
  stdout: started
- about: keepalives in both directions do not end a quiet command
  sshd: "ClientAliveInterval 1\nClientAliveCountMax 1"
  config: "ServerAliveInterval 1\nServerAliveCountMax 1"
  command: sleep 2.5; id -un
