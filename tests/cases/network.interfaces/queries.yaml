about: the network and name queries that templates make
setup: |
  ip link add eth0 address 02:00:00:00:00:01 type veth peer name eth1 address 02:00:00:00:00:02
  for link in eth0 eth1; do ip link set $link addrgenmode none; ip link set $link up; done
  ip address add 192.0.2.10/24 broadcast + dev eth0
  ip address add 192.0.2.9/24 dev eth0 label eth0:1
  ip address add 100.64.0.1/30 dev eth1
  ip address add 2001:db8::10/64 dev eth0 nodad
  ip route add default via 192.0.2.1
  ip -6 route add default via 2001:db8::1
  printf '127.0.0.1 localhost\n192.0.2.10 web1.example.org web1\n2001:db8::10 web1.example.org\n' >/etc/hosts
  echo 'nameserver 127.0.0.1' >/etc/resolv.conf
files:
  report: |
    {%- for function, args, kwargs in [
      ('network.interfaces', [], {}),
      ('network.interface', ['eth0'], {}),
      ('network.interface_ip', ['eth1'], {}),
      ('network.interface_ip', ['none0'], {}),
      ('network.hw_addr', ['eth0'], {}),
      ('network.ip_addrs', [], {}),
      ('network.ipaddrs', ['lo,eth1'], {'include_loopback': true}),
      ('network.ip_addrs', ['eth*'], {'cidr': '192.0.2.0/24'}),
      ('network.ip_addrs', [], {'type': 'public'}),
      ('network.ip_addrs6', [], {}),
      ('network.subnets', [], {}),
      ('network.subnets6', [], {}),
      ('network.ip_networks', ['eth1'], {'verbose': true}),
      ('network.in_subnet', ['192.0.2.0/28'], {}),
      ('network.in_subnet', ['127.0.0.0/8'], {}),
      ('network.routes', ['inet'], {}),
      ('network.default_route', [], {}),
      ('network.get_route', ['198.51.100.1'], {}),
      ('network.get_hostname', [], {}),
      ('network.get_fqdn', [], {}),
      ('network.reverse_ip', ['2001:db8::10'], {}),
      ('network.connect', ['127.0.0.1', 1], {}),
      ('network.connect', ['none.invalid', 1], {}),
      ('dnsutil.A', ['web1'], {}),
      ('dnsutil.AAAA', ['web1.example.org'], {}),
      ('dnsutil.A', ['none.invalid'], {}),
      ('dnsutil.parse_hosts', [], {}),
    ] %}
    {{ function }} {{ salt[function](*args, **kwargs) | json }}
    {%- endfor %}
sls: |
  /report:
    file.managed:
      - source: salt://report
      - template: jinja
steps: [first]
probe: cat /report 2>/dev/null || true
