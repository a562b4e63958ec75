# A flat roster. Copy it to /etc/salt/roster, or name it with --roster-file, and put in your own
# addresses. docs/rosters.md lists every key.
#
#   rsalt-ssh --roster-file roster.example.yaml -H

# An address alone: log in as root on port 22, with the key pki_dir/ssh/salt-ssh.rsa.
cache1: 127.0.0.10

# A user with a key of their own, who becomes root through sudo.
db1:
  host: 127.0.0.11
  port: 2222
  user: deploy
  priv: ~/.ssh/id_ed25519
  sudo: True
  groups: [eu]          # rsalt-ssh -N eu ...
  grains:
    role: database      # rsalt-ssh -G role:database ...

# A password. Make a roster that holds one readable by you alone, or leave it out and use --askpass.
legacy1:
  host: 127.0.0.12
  user: admin
  passwd: "change me"
  timeout: 10

# The roster is a Jinja template.
{% for number in range(1, 4) %}
web{{ number }}:
  host: 127.0.0.{{ 20 + number }}
  user: deploy
  priv: agent-forwarding
  sudo: True
  groups: [eu, web]
  ssh_options:
    - ProxyJump=deploy@127.0.0.2
{% endfor %}
