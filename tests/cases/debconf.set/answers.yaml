about: answers from data, a file and a template
files:
  seed: "mailer mailer/kind select Internet Site\n"
  seed.jinja: "mailer mailer/name string {{ domain }}\n"
setup: echo 'shop shop/port string 80' | debconf-set-selections
sls: |
  shop:
    debconf.set:
      - data:
          shop/port: {type: string, value: 80}
          shop/open: {type: boolean, value: true}
          shop/title: {type: string, value: The corner shop}
  vault:
    debconf.set:
      - data:
          vault/password: {type: password, value: hunter2}
  from-file:
    debconf.set_file: [source: 'salt://seed']
  from-template:
    debconf.set_file: [source: 'salt://seed.jinja', template: jinja, context: {domain: mail.test}]
calls:
  - debconf.show shop
probe: debconf-get-selections | grep -E '^(shop|vault|mailer)'
differences:
  - step: dry
    state: vault
    field: changes/vault/password
    because: Salt shows the password in a dry run
    ours: 'New value: (password hidden)'
