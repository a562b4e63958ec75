- about: an unknown key is refused, with salt-ssh's words
  prepare: &forget ": >.ssh/known_hosts"
  error: [The host key needs to be accepted, "[127.0.0.1]:@PORT", SHA256, StrictHostKeyChecking=accept-new]
  connections: 1
  check: &unwritten test ! -s .ssh/known_hosts
- about: -i saves it, after a last line with no newline
  config: HashKnownHosts no
  prepare: printf '# mine' >.ssh/known_hosts
  args: [-i]
  connections: 1
  check: grep -xF '[127.0.0.1]:@PORT @HOST_KEY' .ssh/known_hosts
- about: accept-new saves a hashed name that OpenSSH finds
  config: "HashKnownHosts yes\nStrictHostKeyChecking accept-new"
  prepare: *forget
  check: grep '^|1|' .ssh/known_hosts; ssh-keygen -f .ssh/known_hosts -F '[127.0.0.1]:@PORT'
- about: --no-host-keys saves nothing
  prepare: *forget
  args: [--no-host-keys]
  check: *unwritten
- about: a name that OpenSSH hashed
  prepare: ssh-keygen -Hf .ssh/known_hosts
- about: patterns, CRLF and lines that are no keys
  prepare: printf 'rubbish\r\n\377\r\nother,[127.0.0.?]:* @HOST_KEY\r\n' >.ssh/known_hosts
- about: a negated pattern
  prepare: echo '*,![127.0.0.1]:*,!127.0.0.1 @HOST_KEY' >.ssh/known_hosts
  error: [needs to be accepted]
- about: HostKeyAlias and UserKnownHostsFile
  prepare: ": >.ssh/known_hosts; echo web @HOST_KEY >second"
  roster: {ssh_options: [HostKeyAlias=web, UserKnownHostsFile ~/first ~/second]}
- about: of a host's several keys, the known type is asked for
  sshd: "HostKey /etc/fleet/ssh_host_ed25519_key\nHostKey /etc/fleet/second"
  prepare: key host/second -t rsa -b 2048; echo "[127.0.0.1]:@PORT $(cat host/second.pub)" >.ssh/known_hosts
- about: a changed key
  prepare: &changed key old; printf '\n[127.0.0.1]:@PORT %s\n' "$(cat old.pub)" >.ssh/known_hosts
  roster: {ssh_options: [StrictHostKeyChecking=accept-new]}
  error: [has changed, "known_hosts:2", ssh-keygen -f]
  connections: 1
- about: with -i a changed key still allows a key login
  prepare: *changed
  args: [-i]
  log: [differs from]
- about: but it gets no password
  prepare: *changed
  roster: {user: fred, passwd: foobarbaz}
  args: [-i]
  error: [no password was sent]
- about: a revoked key, even with -i
  prepare: echo '@revoked * @HOST_KEY' >>.ssh/known_hosts
  args: [-i]
  error: [is revoked at, "known_hosts:2"]
- about: a host certificate
  sshd: &certified "HostKey /etc/fleet/own\nHostCertificate /etc/fleet/own-cert.pub"
  prepare: |
    key ca; key host/own; echo "@cert-authority * $(cat ca.pub)" >.ssh/known_hosts
    ssh-keygen -qs ca -I web -h -n 127.0.0.1 host/own.pub
- about: a certificate for another name
  sshd: *certified
  prepare: |
    key ca; key host/own; echo "@cert-authority * $(cat ca.pub)" >.ssh/known_hosts
    ssh-keygen -qs ca -I web -h -n db host/own.pub
  error: [is for another name]
- about: a certificate that names no host
  sshd: *certified
  prepare: |
    key ca; key host/own; echo "@cert-authority * $(cat ca.pub)" >.ssh/known_hosts
    ssh-keygen -qs ca -I web -h host/own.pub
  error: [certificate names no host]
- about: an expired certificate
  sshd: *certified
  prepare: |
    key ca; key host/own; echo "@cert-authority * $(cat ca.pub)" >.ssh/known_hosts
    ssh-keygen -qs ca -I web -h -V -2d:-1d host/own.pub
  error: [certificate has expired]
- about: a certificate from another authority
  sshd: *certified
  prepare: |
    key ca; key other; key host/own; echo "@cert-authority * $(cat ca.pub)" >.ssh/known_hosts
    ssh-keygen -qs other -I web -h host/own.pub
  error: [not signed by a known authority]
- about: a revoked authority
  sshd: *certified
  prepare: |
    key ca; key host/own; printf "@%s * $(cat ca.pub)\n" cert-authority revoked >.ssh/known_hosts
    ssh-keygen -qs ca -I web -h host/own.pub
  error: [is revoked]
