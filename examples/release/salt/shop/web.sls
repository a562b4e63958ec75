# nginx stands in for an application that refuses requests while it restarts.

web-packages:
  pkg.installed:
    - pkgs: [nginx-light, curl]

/etc/nginx/conf.d/shop.conf:
  file.managed:
    - contents: |
        server {
            listen 8080;
            return 200 "shop {{ pillar['version'] }} on {{ grains['id'] }}\n";
        }

nginx:
  service.running:
    - enable: True
    - watch:
      - file: /etc/nginx/conf.d/shop.conf
