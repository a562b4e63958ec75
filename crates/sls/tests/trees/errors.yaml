# What each broken tree is told. The messages are in errors.txt.

a requisite with a slip:
  files:
    main.sls: |
      include: [.install]
      {% set package = 'nginx' %}
      web:
        service.running:
          - require:
            - pkg: ngnix
            - file: {{ package }}
          - watch: [{sls: instal}]
    install.sls: "nginx:\n  pkg.installed\n"

all faults in one run:
  files:
    main.sls: |
      include:
        - undefined
        - syntax
        - indent
        - missing.file
        - ...up
      a:
        test.nop:
          - require: [{test: declared_in_a_broken_file}]
      b:
        pkg.installed:
      c:
        file.managed:
          - source salt://x
          - require:
              pkg: b
      404: test.nop
    undefined.sls: "{% from 'lib.jinja' import show %}\n{{ show() }}\n"
    lib.jinja: "{% macro show() %}\n{{ grain.os }}\n{% endmacro %}"
    syntax.sls: "{% for x in [1] %}\n{% endif %}"
    indent.sls: |
      {% for n in [1] %}
      s{{ n }}:
        test.nop:
          - name: a
         - comment: b
      {% endfor %}
    missing/files.sls: ""

a value that breaks the YAML is not shown:
  pillar_files:
    top.sls: "base: {'*': [p]}"
    p.sls: "password: 'hunter2: x'"
  files:
    main.sls: "a:\n  test.nop:\n    - password: {{ pillar.password }}\n"

a key that a loop repeats:
  files:
    main.sls: "{% for n in [1, 2] %}\nsame: test.nop\n{% endfor %}"

a function, a template and a key with a slip:
  pillar_files:
    top.sls: "base: {'*': [p]}"
    p.sls: "port: 80"
  files:
    main.sls: "include: [a, b, c, d, e]"
    a.sls: "{{ salt['pilar.get']('x') }}"
    b.sls: "{% from 'lib/mpa.jinja' import x %}"
    c.sls: "#jinja2: {\"trim_blocks\": true}\nx: {{ pillar.prot }}"
    d.sls: "{{ raise('set app:port in the pillar') }}"
    e.sls: "{% import_yaml 'lib/defaults.yaml' as defaults %}"
    lib/map.jinja: ""
    lib/defaults.yaml: "a: 1\nb: [2\nc: 3\n"

conflicts and extensions:
  files:
    main.sls: |
      include: [other]
      web: test.nop
      extend:
        wbe:
          test: [{name: x}]
      two:
        test.nop:
          - succeed_with_changes
          - watch_in:
            - service: web
    other.sls: "web: test.nop"

cycles:
  files:
    main.sls: |
      a:
        test.nop:
          - require: [b]
      b:
        test.nop:
          - watch: [{test: c}]
      c:
        test.nop:
          - onchanges: [a]
      bystander:
        test.nop:
          - require: [a]
      x:
        test.nop:
          - prereq: [y]
          - require: [y]
      y: test.nop

renderers:
  files:
    main.sls: "include: [py, slip, secret, list]"
    py.sls: "#!py\ndef run(): return {}"
    slip.sls: "#!jinja|yml\n"
    secret.sls: "#!yaml|gpg\na: '-----BEGIN PGP MESSAGE----- unknown -----END PGP MESSAGE-----'"
    list.sls: "- a\n"

a renderer that the settings forbid:
  opts: {renderer_blacklist: [jinja]}
  files:
    main.sls: "a: test.nop"

a template that renders itself:
  files:
    main.sls: "{{ salt['slsutil.renderer']('salt://main.sls') }}"

a broken pillar hides its values:
  pillar_files:
    top.sls: "base:\n  '*': [a, gone]\n"
    a.sls: "include: [b]"
    b.sls: "user: fred\npassword: hunter2: x\n"

a broken top file:
  files:
    top.sls: |
      base:
        web1:
        'web* and (': [a]
        x: [{match: gain}, a]
      dev: [a]

states from outside the top file:
  opts: {master_tops: {ext_nodes: classify}}
