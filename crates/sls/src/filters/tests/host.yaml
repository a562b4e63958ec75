# The host that the expressions are evaluated for.
id: web1
grains:
  id: web1
  os: Ubuntu
  os_family: Debian
  osmajorrelease: 22
  host: web1
  serialnumber: ABCD1234
  roles: [web, db]
  empty: ''
  ipv4: [10.1.2.3, 127.0.0.1]
  ipv6: ['::1']
  disks: {sda: {size: 10}, 'a:b': c}
  app: {from: grains, list: [2]}
pillar:
  app: {from: pillar, port: 80, list: [1, 2], tls: {enabled: true}}
  ports: {80: http, true: enabled}
  users: [{ann: {shell: zsh}}, {7: seven}, bob]
  nothing: null
  url: 'http://example.org:80'
  master: {shared: [m], site.name: x}
  shared: [p]
opts:
  shared: [o]
  site.zone: a
  nodegroups:
    webs: web* and G@os:Ubuntu
    names: [db1, web1]
    patterns: ['web\d']
    nested: N@names and not N@webs
files:
  top.sls: ''
  app/init.sls: ''
  app/conf/site.sls: ''
  app/defaults.yaml: 'a: {b: 1}'
  app/map.jinja: 'id: {{ grains.id }}-{{ suffix }}'
