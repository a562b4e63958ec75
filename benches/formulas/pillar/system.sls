timezone:
  name: Europe/Lisbon

locale:
  present: [en_US.UTF-8 UTF-8]

sshd_config:
  PermitRootLogin: prohibit-password
  PasswordAuthentication: 'no'
  X11Forwarding: 'no'
  ClientAliveInterval: 300
  Banner: /etc/ssh/banner
  Subsystem: sftp /usr/lib/openssh/sftp-server

ssh_config:
  Hosts:
    '*':
      HashKnownHosts: 'yes'

rsyslog:
  imkllog: false

postfix:
  config:
    myhostname: localhost
    inet_interfaces: loopback-only
    inet_protocols: ipv4
    default_transport: error
    virtual_alias_maps: hash:/etc/postfix/virtual
  aliases:
    present:
      postmaster: root
      webmaster: root
  mapping:
    virtual_alias_maps:
      - alerts@localhost: root
