# Each case compiles the SLS `main`, to high data and to chunks.

short and long forms:
  files:
    main.sls: |
      short: test.nop
      long:
        test:
          - nop
          - name: other
      mixed:
        pkg.installed: []
        file:
          - absent
          - name: /tmp/x
      misindented:
        file.managed:
          - name: /tmp/y
          - context:
            port: 80
      name_is_no_string:
        test.nop:
          - name: 5

includes come first, and once:
  files:
    main.sls: |
      include: [a, b.*, .c, a]
      own: test.nop
    a.sls: "include: [main, b.two]\na: test.nop"
    b/one.sls: "include: [.two, ..c]\nb1: test.nop"
    b/two/init.sls: "include: [.deep, ..one]\nb2: test.nop"
    b/two/deep.sls: "deep: test.nop"
    c.sls: "c:\n  test.nop:\n    - require:\n      - test: deep"

a file wins over a folder, and an empty file declares nothing:
  files:
    main.sls: "include: [a, empty, comment]"
    a.sls: "file: test.nop"
    a/init.sls: "folder: test.nop"
    empty.sls: ""
    comment.sls: "{# nothing #}\n# at all\n"

include from another environment:
  files:
    main.sls: "include:\n  - dev: tools\nown: test.nop"
    dev:tools.sls: "include: [more]\n{{ saltenv }}: test.nop"
    dev:more.sls: "more: test.nop"

extend:
  files:
    main.sls: |
      include: [base]
      extend:
        web:
          service.dead:
            - enable: false
            - require:
              - test: extra
          file.absent:
            - name: /tmp/new
        /etc/app.conf:
          file:
            - mode: 600
        many:
          test:
            - name: single
      extra: test.nop
    base.sls: |
      web:
        service.running:
          - enable: true
          - require:
            - file: conf
      conf:
        file.managed:
          - name: /etc/app.conf
          - mode: 644
      many:
        test.nop:
          - names: [a, b]

exclude:
  files:
    main.sls: |
      include: [a, b.one, b.two, c]
      exclude:
        - sls: b.*
        - id: a2
        - sls: c
    a.sls: "a1: test.nop\na2: test.nop"
    b/one.sls: "b1: test.nop"
    b/two.sls: "b2: test.nop"
    c.sls: |
      extend:
        a1: {test: [{comment: never}]}
      c: {test.nop: [{require_in: [{test: a1}]}]}

names and order:
  files:
    main.sls: |
      last: {test.nop: [{order: last}]}
      negative: {test.nop: [{order: -1}]}
      listed:
        file.absent:
          - names:
            - /b
            - /a:
              - force: true
              - require: [{test: plain}]
            - /b
      plain: test.nop
      first: {test.nop: [{order: first}]}
      five: {test.nop: [{order: 5}]}
      none: {test.nop: [{names: []}]}

without automatic order, names sort:
  opts: {state_auto_order: false}
  files:
    main.sls: |
      b: test.nop
      a: {test.nop: [{require: [c]}]}
      c: test.nop
      z: {file.absent: [{name: /z}]}

inverted requisites:
  files:
    main.sls: |
      include: [other]
      pkg:
        test.nop:
          - require_in:
            - file: /etc/conf
            - service
            - sls: other
          - onchanges_in:
              cmd: reload
          - listen_in:
            - cmd: reload
      conf:
        file.managed:
          - name: /etc/conf
          - watch_in: [{service: service}, {test: o1}]
          - onfail_in: [o2]
      service: service.running
      reload: cmd.run
    other.sls: "o1: test.nop\no2: test.nop"

use:
  files:
    main.sls: |
      model:
        file.managed:
          - name: /model
          - user: web
          - mode: 600
          - require: [{test: t}]
          - use_in: [{file: third}]
      second:
        file.managed:
          - mode: 644
          - use: [{file: /model}]
      third: file.managed
      t: test.nop

watch on a module that cannot react is require:
  files:
    main.sls: |
      /a: {file.absent: [{watch: [{test: t}]}, {require: [u]}, {watch_any: [t, u]}]}
      c: {cmd.wait: [{watch: [{test: t}]}]}
      t: test.nop
      u: test.nop

wildcards, sls and prereq:
  files:
    main.sls: |
      include: [outer]
      all: {cmd.run: [{require: [{file: /etc/*}, {sls: outer}, {sls: "none.*"}]}, {order: 1}]}
      stop: {cmd.run: [{prereq: [{file: /etc/b}]}]}
      /etc/b: file.absent
      /etc/a: file.absent
    outer.sls: "include: [inner]"
    inner.sls: "inner: test.nop"

json and yaml renderer lines:
  files:
    main.sls: "#!yaml\ninclude: [j, k]\n'{{ raw }}': test.nop"
    j.sls: '#!json

      {"j": {"test.nop": [{"name": "é"}]}}'
    k.sls: '#!jinja | json

      {{ {"k": "test.nop"} | json }}'
