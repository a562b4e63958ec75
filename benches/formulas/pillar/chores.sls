{% from 'apps.jinja' import sites %}

logrotate:
  jobs:
{% for site, app in sites.items() %}
    {{ site }}:
      path: [/var/log/nginx/{{ site }}.access]
      config: [weekly, missingok, rotate 8, compress, copytruncate]
{% endfor %}

cron:
  tasks:
{% for site, app in sites.items() %}
    tidy-{{ site }}:
      name: find /home/{{ app }}/{{ site }} -name '*.tmp' -delete
      user: {{ app }}
      minute: {{ loop.index }}
      hour: 3
{% endfor %}
  env:
    mail:
      name: MAILTO
      value: root
