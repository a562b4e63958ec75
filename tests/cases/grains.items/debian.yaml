about: core grains that do not depend on the machine, on a host with names, routes and a resolver
setup: |
  ip link add eth0 address 02:00:00:00:00:01 type veth peer name eth1 address 02:00:00:00:00:02
  for link in eth0 eth1; do ip link set $link addrgenmode none; ip link set $link up; done
  ip address add 192.0.2.10/24 dev eth0
  ip address add 192.0.2.9/24 dev eth0
  ip address add 2001:db8::10/64 dev eth0 nodad
  ip route add default via 192.0.2.1
  printf '127.0.0.1 localhost\n192.0.2.10 web1.example.org web1\n192.0.2.9 alias.example.org\n2001:db8::10 web1.example.org\n' >/etc/hosts
  printf 'nameserver 127.0.0.1 # local\nnameserver ::1\nsearch a.example b.example\noptions ndots:2\nsortlist 10.0.0.0 192.0.2.0/255.255.255.0\n' >/etc/resolv.conf
  echo 0123456789abcdef0123456789abcdef >/etc/machine-id
steps: []
calls:
  - >-
    grains.item os os_family osfullname osrelease osrelease_info osmajorrelease oscodename osfinger
    lsb_distrib_id lsb_distrib_release lsb_distrib_codename kernel init ps shell machine_id server_id
    saltversion saltversioninfo username groupname uid gid transactional nodename localhost host domain
    fqdn fqdns fqdn_ip4 fqdn_ip6 ipv4 ipv6 ip_interfaces ip4_interfaces ip6_interfaces hwaddr_interfaces
    ip_gw ip4_gw ip6_gw dns num_gpus gpus
