about: rules, chains and policies are set once, in their places, and saved
layers: [firewalls]
setup: |
  iptables -N old && iptables -A old -j DROP
  iptables -N web
  iptables -A FORWARD -s 192.0.2.9 -j DROP
  iptables -A FORWARD -s 192.0.2.8 -j DROP
drift: sed -i '/^-A/d' /etc/iptables/rules.v6; iptables -D INPUT -i lo -j ACCEPT
probe: iptables -S; iptables -t nat -S; ip6tables -S; grep -hs '^-A' /etc/iptables/rules.v6 /srv/saved || true
sls: |
  old: iptables.chain_absent
  logged: iptables.chain_present
  loopback: {iptables.append: [chain: INPUT, if: lo, jump: ACCEPT]}
  known: {iptables.append: [chain: INPUT, match: conntrack, ctstate: 'RELATED,ESTABLISHED', jump: ACCEPT]}
  ssh:
    iptables.append:
      - chain: INPUT
      - jump: ACCEPT
      - match: [state]
      - connstate: NEW
      - proto: tcp
      - dport: 22
      - source: '! 192.0.2.0/24'
      - comment: it's $HOME; ssh
  ports: {iptables.append: [chain: web, protocol: tcp, dports: [80, 443], target: ACCEPT]}
  flags: {iptables.append: [chain: web, proto: tcp, tcp-flags: 'SYN,RST SYN', reject-with: tcp-reset, jump: REJECT]}
  first: {iptables.insert: [chain: web, position: 1, i: eth1, jump: DROP]}
  last-but-one: {iptables.insert: [chain: web, position: -1, i: eth2, jump: DROP]}
  nat: {iptables.append: [table: nat, chain: POSTROUTING, of: eth0, jump: MASQUERADE]}
  unwanted: {iptables.delete: [chain: FORWARD, source: 192.0.2.9, jump: DROP]}
  six: {iptables.append: [family: ipv6, chain: INPUT, source: '::1', jump: ACCEPT, save: true]}
  closed: {iptables.set_policy: [chain: FORWARD, policy: DROP, save: /srv/saved]}
  emptied: {iptables.flush: [chain: logged]}
