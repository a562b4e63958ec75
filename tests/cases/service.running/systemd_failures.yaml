about: a service that is missing, masked or will not start, and the execution functions
host: systemd
setup: |
  cd /etc/systemd/system
  printf '[Service]\nType=oneshot\nExecStart=/bin/false\n' > failing.service
  printf '[Service]\nExecStart=/bin/sleep 999\n[Install]\nWantedBy=multi-user.target\nAlias=nickname.service\n' > fine.service
  systemctl mask cron
steps: [dry, first]
sls: |
  absent: service.running
  absent-too: service.enabled
  failing: service.running
  cron: service.running
  misspelt:
    service.running: [name: fine, enabled: true]
  {% for function, arguments in [
    ('start', ['fine']), ('status', ['fine']), ('status', ['fi*e']), ('enable', ['fine']),
    ('enabled', ['nickname']), ('available', ['fine']), ('missing', ['absent']), ('masked', ['cron']),
    ('get_running', []), ('get_enabled', []), ('restart', ['fine']), ('stop', ['fine']),
    ('disable', ['fine']), ('disabled', ['fine']), ('systemctl_reload', []),
  ] %}
  {{ loop.index }} {{ function }}:
    module.run:
      - service.{{ function }}: {{ arguments | json }}
  {% endfor %}
calls:
  - service.status fine
# We add the end of the service's log.
mask: ['(?s)(?<=for details\.)(\s+The last lines of its log:.*status=1/FAILURE.*)?$']
