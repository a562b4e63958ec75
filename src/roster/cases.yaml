# Each case is a config folder, and its hosts or the start of its error.
passwords stay as typed:
  files:
    master: "ssh_passwd: 0x1F\nroster_defaults: {sudo_password: 1_000}"
    roster: |
      a: {passwd: 012345}
      b: {passwd: yes}
      c: {passwd: 1e3, user: 007}
      d: {passwd: 1.10, sudo_password: 12:30}
      e: {passwd: null}
      010: {}
  gives: |
    a a passwd=012345 sudo_password=1_000
    b b passwd=yes sudo_password=1_000
    c c user=007 passwd=1e3 sudo_password=1_000
    d d passwd=1.10 sudo_password=12:30
    e e sudo_password=1_000
    010 010 passwd=0x1F sudo_password=1_000
an entry wins over roster_defaults, and those over the master:
  files:
    master: "ssh_user: m\nssh_port: '1'\nssh_sudo: true\nssh_timeout: 5\nroster_defaults: {user: d, port: 2}"
    roster: "a: 127.0.0.1\nb: {Host: '[::1]', USER: e, sudo: 'False'}"
  gives: |
    a 127.0.0.1 user=d port=2 timeout=5s become=Sudo
    b ::1 user=e port=2 timeout=5s
the other keys:
  files:
    master: "ssh_minion_opts: {a: 1, b: 1}"
    roster: |
      a: {become: doas, cmd_umask: 0077, priv: agent-forwarding, ssh_pre_flight_args: "x 'y z'"}
      b: {become: su, sudo: false, cmd_umask: 63, groups: "eu, web", ssh_options: Port=2}
      c: {minion_opts: {b: 2, grains: {x: 1, y: 1}}, grains: {y: 2}}
  gives: |
    a a priv=AgentForwarding become=Doas umask=77 args=x|y z opts={'a': 1, 'b': 1}
    b b umask=77 options=Port=2 groups=eu|web opts={'a': 1, 'b': 1}
    c c grains={'x': 1, 'y': 2} opts={'a': 1, 'b': 2, 'grains': {'x': 1, 'y': 1}}
included files merge, and win over the master file:
  files:
    master: "ssh_user: master\ninclude: more/*"
    master.d/1.conf: "ssh_user: one\nssh_options: [A=1]\nroster_defaults: {port: 1}"
    master.d/2.conf: "ssh_options: [B=2]\nroster_defaults: {timeout: 2}"
    more/x: "ssh_passwd: extra"
    roster: "a: {}"
  gives: a a user=one port=1 passwd=extra timeout=2s options=A=1|B=2
sdb:
  files:
    master: "vault: {driver: yaml, files: [$SITE/secrets]}"
    secrets: "ssh: {a: 0123}"
    roster: "a: {passwd: 'sdb://vault/ssh:a'}"
  gives: a a passwd=0123
dir:
  files: {master: "roster: dir\nroster_domain: test", roster.d/a: "user: x", roster.d/b: "host: 127.0.0.2", roster.d/b~: ""}
  gives: |
    a a.test user=x
    b 127.0.0.2
sshconfig:
  files:
    master: "roster: sshconfig\nssh_config_file: $SITE/config\nssh_user: fallback"
    config: |
      Include $SITE/conf.d/*
      host a b
        HostName 127.0.0.1
        port=2222
      Host * !b
        User "every one"
        Port 1
    conf.d/more: "Host c\n\tUser own"
  gives: |
    c c
    a a
    b b user=fallback
sshknownhosts:
  files:
    master: "roster: sshknownhosts\nssh_known_hosts_file: $SITE/known"
    known: |
      # a comment
      a,127.0.0.1 ssh-ed25519 AAAA

      [b]:2222 ssh-rsa AAAA
      |1|c2FsdA==|aGFzaA== ssh-rsa AAAA
      @revoked c ssh-rsa AAAA
      *.test ssh-rsa AAAA
  gives: |
    a a
    127.0.0.1 127.0.0.1
    b:2222 b port=2222
ansible INI:
  files:
    master: "roster: ansible"
    roster: |
      solo:2200 ansible_ssh_pass=012345 # a comment
      [web]
      web[08:10:2] ansible_host=127.0.0.1 size=2 note="a b"
      [db]
      db-[a:b] ansible_become=yes ansible_become_method=doas ansible_become_pass='x y'
      [eu:children]
      web
      [eu:vars]
      ansible_user=eu
      ANSIBLE_PORT = 2
      [web:vars]
      ansible_user=web
      ansible_ssh_common_args='-o A=1 -J jump'
    group_vars/all.yml: "ansible_become_method: su"
    host_vars/web10/main.yml: "ansible_user: own"
  gives: |
    solo solo port=2200 passwd=012345 groups=all|ungrouped
    web08 127.0.0.1 user=web port=2 options=A=1|ProxyJump=jump groups=all|eu|web opts={'size': 2, 'note': 'a b'}
    web10 127.0.0.1 user=own port=2 options=A=1|ProxyJump=jump groups=all|eu|web opts={'size': 2, 'note': 'a b'}
    db-a db-a become=Doas sudo_password=x y groups=all|db
    db-b db-b become=Doas sudo_password=x y groups=all|db
comments after the variables of an Ansible group:
  files:
    master: "roster: ansible"
    roster: |
      [web]  # the shop
      a
      [web:vars]
      ansible_port=2222  # moved
      ansible_user=deploy # not root
      ansible_password=a #1
      ansible_become=true # always
      ansible_become_pass="b # c" # quoted
      size=2 # cores
      ports=[1, 2] # both
      note=bare # text
  gives: |
    a a user=deploy port=2222 passwd=a #1 become=Sudo sudo_password=b # c groups=all|web opts={'size': 2, 'ports': [1, 2], 'note': 'bare # text'}
variables of an Ansible group that does not exist:
  files:
    master: "roster: ansible"
    roster: "[all:vars]\na=1\n[web:vars]\nb=1\n[web]\na\n[wbe:vars]\nansible_port=2"
  gives: "error: there is no group `wbe` for these variables"
ansible YAML:
  files:
    master: "roster: ansible"
    roster: |
      all:
        vars: {ansible_user: all, ansible_become: true}
        children:
          web:
            vars: {ansible_user: web}
            hosts:
              web[1:2]:
              odd: {ansible_password: no, ansible_become: false}
  gives: |
    web1 web1 user=web become=Sudo groups=all|web
    web2 web2 user=web become=Sudo groups=all|web
    odd odd user=web passwd=no groups=all|web
ansible program:
  files:
    master: "roster: ansible"
    roster: |
      #!/bin/sh
      case $1 in
        --list) echo '{"web": {"hosts": ["a"], "vars": {"ansible_port": 2}}, "db": ["b"], "eu": {"children": ["db"]}}';;
        *) echo "{\"ansible_user\": \"$2\"}";;
      esac
  gives: |
    a a user=a port=2 groups=all|web
    b b user=b groups=all|eu|db
ansible folder, with a program that has _meta:
  files:
    master: "roster: ansible\nroster_file: $SITE/inventory"
    inventory/1-static: "[web]\na"
    inventory/2-cloud: "#!/bin/sh\necho '{\"db\": [\"b\"], \"_meta\": {\"hostvars\": {\"b\": {\"ansible_port\": 2}}}}'"
    inventory/README.md: "Not an inventory"
  gives: |
    a a groups=all|web
    b b port=2 groups=all|db

a bad value is shown with its file, line and key, and no password:
  files: {roster: "a:\n  passwd: hunter2\n  port: 22x"}
  gives: |
    error: `port` of host `a` must be a port from 1 to 65535
      --> roster:3:9
       |
     2 |   passwd: *******
     3 |   port: 22x
       |         ^^^
a line in a loop:
  files: {roster: "{% for n in [1, 2] %}\nh{{ n }}:\n  sudo: perhaps\n{% endfor %}"}
  gives: "error: `sudo` of host `h1` must be True or False\n  --> roster:3:9"
a password that reads as an alias is not named:
  files: {roster: "a: {passwd: *hunter2}"}
  gives: "error: YAML reads this as an unknown alias or tag; quote it if it is text\n  --> roster:1:13"
a no-break space:
  files: {roster: "a:\n  user:\u00a0x\n  port: 2"}
  gives: "error: mapping values are not allowed in this context\n  --> roster:3:7\n   |\n 2 |   user:\u00a0x\n\
    \ 3 |   port: 2\n   |       ^\n\nhint: this line or the one before has a no-break space"
lost indentation:
  files: {roster: "a:\nhost: 127.0.0.1\npasswd: hunter2"}
  gives: "error: `passwd` belongs to no host\n  --> roster:3:1"
keys as a list:
  files: {roster: "a:\n  - host: 127.0.0.1"}
  gives: "error: host `a` must be an address or a mapping, not a list\n  --> roster:2:3"
an address that ssh would take for a flag:
  files: {roster: "a: -oProxyCommand=x"}
  gives: "error: `host` of host `a` must be a name with no control characters and no leading `-`"
a port in the address:
  files: {roster: "a: 127.0.0.1:2222"}
  gives: "error: `host` of host `a` must be an address alone: put the port under `port`"
no roster:
  files: {master: ""}
  gives: 'error: Roster file "roster" not found'
a bad setting:
  files: {master: "# roots\nfile_roots: /srv/salt"}
  gives: "error: `file_roots` must be a mapping of environments to lists of folders\n  --> master:2:13"
a bad default:
  files: {master: "roster_defaults: {port: many}"}
  gives: "error: `port` of `roster_defaults` must be a port"
a config that includes itself:
  files: {master: "include: master"}
  gives: "error: master includes itself"
a bad INI line:
  files: {master: "roster: ansible", roster: "[web]\na ansible_port"}
  gives: "error: expected `name=value`\n  --> roster:2:1"
an endless range:
  files: {master: "roster: ansible", roster: "a[0:99999999999]"}
  gives: "error: a range of hosts is written"
an Ansible template:
  files: {master: "roster: ansible", roster: "a ansible_password='{{ vault }}'"}
  gives: "error: `ansible_password` of host `a` is a template"
a failing program:
  files: {master: "roster: ansible", roster: "#!/bin/sh\nexit 3"}
  gives: "error: `roster --list` failed with exit status: 3"
