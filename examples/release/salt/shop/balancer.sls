balancer-packages:
  pkg.installed:
    - pkgs: [haproxy, socat]

/usr/local/bin/shop-backend:
  file.managed:
    - source: salt://shop/files/shop-backend.sh
    - mode: '0755'

/etc/haproxy/haproxy.cfg:
  file.managed:
    - source: salt://shop/files/haproxy.cfg
    - template: jinja
    - check_cmd: /usr/sbin/haproxy -c -f

haproxy:
  service.running:
    - enable: True
    - reload: True
    - watch:
      - file: /etc/haproxy/haproxy.cfg
