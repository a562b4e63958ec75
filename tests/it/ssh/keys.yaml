- about: RSA signs with SHA-2, from a PEM file
  sshd: PubkeyAcceptedAlgorithms rsa-sha2-512
  prepare: key k -t rsa -b 2048 -m PEM; cp k.pub authorized
  roster: &own {priv: "@SITE/k"}
  connections: 1
- about: ECDSA, from a PEM file
  prepare: key k -t ecdsa -m PEM; cp k.pub authorized
  roster: *own
- about: ECDSA P-521, from a PKCS8 file
  prepare: key k -t ecdsa -b 521 -m PKCS8; cp k.pub authorized
  roster: *own
- about: a key saved with a BOM and CRLF
  prepare: key k; cp k.pub authorized; sed -i '1s/^/\xef\xbb\xbf/; s/$/\r/' k
  roster: *own
- about: an encrypted key
  prepare: key k -N foobarbaz; cp k.pub authorized
  roster: *own
  args: [--priv-passwd=foobarbaz, -l, debug]
- about: an encrypted PEM key with no .pub
  prepare: key k -t rsa -b 2048 -m PEM -N foobarbaz; mv k.pub authorized
  roster: &sealed {priv: "@SITE/k", priv_passwd: foobarbaz}
- about: an encrypted ECDSA key in PEM
  prepare: key k -t ecdsa -m PEM -N foobarbaz; cp k.pub authorized
  roster: *sealed
  error: [ssh-keygen -p]
- about: a wrong passphrase
  prepare: key k -N another; cp k.pub authorized
  roster: *sealed
  error: [the passphrase is wrong]
- about: no passphrase and no terminal
  prepare: key k -N foobarbaz; cp k.pub authorized
  roster: *own
  error: [needs a passphrase, priv_passwd]
- about: a key that others can read
  prepare: key k; cp k.pub authorized; chmod 644 k
  roster: *own
  error: [permissions 0644 are too open]
- about: a missing key is named, and not made
  roster: *own
  error: ["@SITE/k", No such file]
  check: test ! -e k
- about: a refused key is not retried, and the log tells the story
  prepare: key k
  roster: *own
  args: [-l, debug]
  error: ["Permission denied (publickey,password) for root@127.0.0.1", "@SITE/k", refused]
  log: [connecting to, OpenSSH, curve25519, found the key at, offering key @SITE/k, methods that can continue]
  connections: 1
- about: the default key is salt-ssh's
  prepare: mkdir pki/ssh; cp $KEY pki/ssh/salt-ssh.rsa
  roster: {priv: null}
- about: a certificate beside its key
  sshd: &ca TrustedUserCAKeys /etc/fleet/ca.pub
  prepare: key host/ca; key k -t rsa -b 2048; ssh-keygen -qs host/ca -I me -n root k.pub
  roster: *own
- about: CertificateFile, for a key that the agent holds
  sshd: *ca
  agent: true
  prepare: key host/ca; key k; ssh-add k; ssh-keygen -qs host/ca -I me -n root k.pub; mv k-cert.pub cert
  roster: {priv: "@SITE/k.pub", ssh_options: [CertificateFile=~/cert]}
- about: a certificate in the agent
  sshd: *ca
  agent: true
  prepare: key host/ca; key k; ssh-keygen -qs host/ca -I me -n root k.pub; ssh-add k
  roster: {priv: agent-forwarding}
- about: agent-forwarding logs in with the agent and forwards it
  agent: true
  prepare: key k -t rsa -b 2048 -C held; cp k.pub authorized; ssh-add k
  roster: {priv: agent-forwarding}
  command: ssh-add -l | cut -d' ' -f3
  stdout: held
- about: the agent is not forwarded unasked
  agent: true
  command: echo "[$SSH_AUTH_SOCK]"
  stdout: "[]"
- about: ForwardAgent
  agent: true
  config: ForwardAgent yes
  prepare: key k -C held; ssh-add k
  command: ssh-add -l | cut -d' ' -f3
  stdout: held
- about: an agent's key that is restricted to this host
  agent: true
  prepare: echo web @HOST_KEY >names; ssh-add -H names -h web $KEY
  roster: {priv: agent-forwarding}
- about: the agent signs for an encrypted key
  agent: true
  prepare: key k; cp k.pub authorized; ssh-add k; ssh-keygen -qp -a 1 -N foobarbaz -f k
  roster: *own
  args: [--identities-only]
- about: --identities-only leaves the agent's other keys out
  agent: true
  prepare: key k; ssh-add $KEY
  roster: *own
  args: [--identities-only]
  error: [Permission denied]
- about: IdentityAgent none
  agent: true
  config: IdentityAgent none
  prepare: ssh-add $KEY
  roster: {priv: agent-forwarding}
  error: [Permission denied]
- about: eight keys stay under the usual MaxAuthTries
  agent: true
  prepare: &eight for n in 1 2 3 4 5 6 7; do key k$n; done; ssh-add k? $KEY
  roster: {priv: agent-forwarding}
  connections: 2
  check_host: "! grep maximum /run/sshd.log"
- about: eight keys get past a low MaxAuthTries
  sshd: MaxAuthTries 2
  agent: true
  prepare: *eight
  roster: {priv: agent-forwarding}
- about: an expired account
  sshd: UsePAM yes
  setup: chage -E 1 deploy
  roster: {user: deploy}
  error: [has expired, chage]
  connections: 1
