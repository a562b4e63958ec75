{% from 'apps.jinja' import sites %}

php:
  version: '8.2'
  fpm:
    pools:
      defaults:
        listen.owner: www-data
        pm: ondemand
        pm.max_children: 4
{% for site, app in sites.items() %}
      {{ site }}.conf:
        enabled: true
        settings:
          {{ site }}:
            user: {{ app }}
            listen: /run/php/{{ site }}.sock
{% endfor %}

nginx:
  snippets:
    php.conf:
      - include: fastcgi.conf
      - fastcgi_read_timeout: 30s
  servers:
    managed:
      default:
        enabled: false
{% for site, app in sites.items() %}
      {{ site }}:
        enabled: true
        config:
          - server:
              - server_name: {{ site }}.localhost
              - listen: 127.0.0.1:80
              - root: /home/{{ app }}/{{ site }}
              - access_log: /var/log/nginx/{{ site }}.access
              - location /:
                  - include: snippets/php.conf
                  - fastcgi_pass: unix:/run/php/{{ site }}.sock
{% endfor %}
