about: errors that stop a job have Salt's words and shapes
files:
  circle.sls: |
    start: test.nop
    config: {test.nop: [name: /etc/app.conf, require: [start, daemon]]}
    cache: {test.nop: [onchanges: [config]]}
    daemon: {test.nop: [require: [cache]]}
  rehearsed.sls: |
    deploy: {test.nop: [require: [build]]}
    build: test.nop
    drain: {test.nop: [prereq: [deploy, build]]}
  absent.sls: |
    app: {test.nop: [require: [pkg: ngnix]]}
  extends.sls: |
    app: {test.nop: [watch_in: [service: gone]]}
  dotted.sls: |
    app: {test.nop: [watch_in: [test.nop: other]]}
    other: test.nop
  twice.sls: |
    include: [first]
    app: test.nop
  first.sls: "app: test.nop"
  indented.sls: |
    app:
      test.nop:
       - name: a
      - comment: b
  unlisted.sls: |
    app: {test: nop}
sls: |
  a: {test.succeed_with_changes: [onlyif: [{}]]}
  b: {test.succeed_with_changes: [unless: [{}]]}
steps: [first]
calls:
  - state.sls circle
  - state.sls rehearsed
  - state.sls absent
  - state.sls extends
  - state.sls dotted
  - state.sls twice
  - state.sls indented
  - state.sls unlisted
  - state.single test.nop
  - test.pnig
differences:
  - step: call 5
    field: return
    because: Salt adds a second error that follows from the first
    ours: ["Invalid requisite in watch: test.nop for other, in SLS 'dotted'. Requisites must not contain dots, did you mean 'test'?"]
