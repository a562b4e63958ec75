about: cmd_json, cmd_yaml, file_tree and stack merge into the pillar, in order
pillar: {shop: {name: plain, port: 80}}
master: |
  ext_pillar:
    - cmd_yaml: "echo '{shop: {port: 81}, asked: %s}'"
    - cmd_json: cat pillar/extra.json
    - file_tree: {root_dir: /proc/self/cwd/pillar/tree}
    - stack: pillar/stack/stack.cfg
pillar_files:
  extra.json: '{"shop": {"open": true}}'
  tree/hosts/web1/shop/key: "secret\n"
  tree/hosts/web2/shop/key: "another host's\n"
  stack/stack.cfg: |
    common.yml
    hosts/{{ minion_id }}.yml
  stack/common.yml: |
    users: [ann, bob]
    next_port: {{ pillar.shop.port + 1 }}
  stack/hosts/web1.yml: |
    users: [__: remove, bob]
    seen: {{ stack.users | length }}
calls:
  - pillar.get shop:open
  - pillar.get shop:port
  - pillar.get asked
  - pillar.get users
  - pillar.get next_port
  - pillar.get seen
  - pillar.get shop:key
differences:
  - step: call 7
    field: return
    because: salt-ssh cannot print the bytes that its file_tree gives
    ours: secret
  - {step: call 7, field: exit, because: the same, ours: 0}
