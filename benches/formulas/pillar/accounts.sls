{% from 'apps.jinja' import apps %}

groups:
  apps: {gid: 3000}
  operators: {gid: 3001}

users:
{% for app in apps %}
  {{ app }}:
    fullname: Runs {{ app }}
    uid: {{ 2000 + loop.index }}
    groups: [apps]
    ssh_auth:
      # Nobody holds its private half.
      - ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA release
{% endfor %}
{% for role in ['audit', 'oncall', 'release'] %}
  {{ role }}:
    uid: {{ 2100 + loop.index }}
    groups: [adm, operators]
    ssh_config:
      local:
        hostname: localhost
        options: [ForwardAgent no]
{% endfor %}

absent_users: [guest]

sudoers:
  users:
    root: ['ALL=(ALL:ALL) ALL']
  included_files:
    operators:
      groups:
        operators: ['ALL=(%apps) NOPASSWD: ALL']
    reloads:
      groups:
        apps: ['ALL=(root) NOPASSWD: /usr/bin/systemctl reload nginx']
