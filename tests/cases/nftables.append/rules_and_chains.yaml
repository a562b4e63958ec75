about: tables, chains, rules and policies are set once, and saved
layers: [firewalls]
probe: nft list ruleset; grep -s . /etc/nftables || true
sls: |
  {% set place = 'table: filter, chain: forward' %}
  filter: nftables.table_present
  forward: {nftables.chain_present: [table_type: filter, hook: forward, priority: 0]}
  loopback: {nftables.append: [{{ place }}, source: 127.0.0.1, jump: accept]}
  fresh: {nftables.append: [{{ place }}, match: state, connstate: new, proto: tcp, dport: 22, jump: accept]}
  range: {nftables.append: [{{ place }}, proto: udp, sport: '1025:2000', jump: drop]}
  closed: {nftables.set_policy: [{{ place }}, policy: DROP, save: true]}
differences:
  - {step: second, state: closed, field: changes/locale, because: &again Salt sets the policy on every run, ours: (absent)}
  - step: second
    state: closed
    field: comment
    because: *again
    ours: nftables default policy for chain forward on table filter for ipv4 already set to DROP
