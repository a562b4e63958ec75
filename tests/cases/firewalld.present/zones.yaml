about: a service and a zone get their items once, and lose those that are pruned
host: systemd
layers: [firewalls]
steps: [first, second]
setup: |
  sed -i 's/^DefaultZone=.*/DefaultZone=trusted/; s/^IPv6_rpfilter=.*/IPv6_rpfilter=no/' /etc/firewalld/firewalld.conf
  echo '<zone><port port="81" protocol="tcp"/><service name="ftp"/></zone>' > /etc/firewalld/zones/shop.xml
  systemctl start firewalld
probe: cat /etc/firewalld/zones/shop.xml; grep -s port /etc/firewalld/services/till.xml; grep ^DefaultZone /etc/firewalld/firewalld.conf
sls: |
  till: {firewalld.service: [ports: [8200/tcp]]}
  shop:
    firewalld.present:
      - masquerade: true
      - services: [till]
      - prune_services: true
      - ports: [81/tcp]
      - port_fwd: ['80:8080:tcp']
      - rich_rules: [rule family=ipv4 source address='192.0.2.1' drop]
