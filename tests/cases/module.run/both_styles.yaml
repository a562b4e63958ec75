about: functions are called by name or by key, and their returns decide the result
steps: [dry, first]
sls: |
  test.ping: module.run
  old-arguments:
    module.run:
      - name: cmd.run
      - cmd: echo a | wc
      - cwd: /srv
  old-rest:
    module.run:
      - name: test.arg
      - args: [1, two]
      - kwargs: {name: three}
  old-false:
    module.run:
      - name: test.false
  old-retcode:
    module.run:
      - name: cmd.run_all
      - cmd: 'false'
  old-lacks-argument:
    module.run:
      - name: test.echo
  old-unknown:
    module.run:
      - name: test.nothing
  old-raises:
    module.run:
      - name: test.exception

  new:
    module.run:
      - test.echo: [text: hello]
      - test.arg: [1, {size: 2}]
      - test.ping:
  new-twice:
    module.run:
      - test.echo:a: [first]
      - test.echo:b: [second]
  new-false:
    module.run:
      - test.false:
      - test.true:
  new-result:
    module.run:
      - test.kwarg: [result: false, comment: No luck]
  new-unknown:
    module.run:
      - test.nothing:

  idle:
    module.wait:
      - name: test.ping
  woken-old:
    module.wait:
      - name: test.echo
      - text: up
      - watch: [changed]
  woken-new:
    module.wait:
      - test.echo: [up]
      - watch: [changed]
  changed: test.succeed_with_changes

  {% for function, args in [
      ('cmd.run_stdout', ['echo a']), ('cmd.run_stderr', ['ls /missing']), ('cmd.retcode', ['false']),
      ('cmd.shell', ['echo a | wc -l']), ('cmd.run', [['echo', 'a  b']]), ('cmd.which', ['env']),
      ('cmd.which_bin', [['missing', 'env']]), ('cmd.has_exec', ['env']),
      ('cmd.exec_code', ['sh', 'echo $((6 * 7))']), ('test.arg_type', [1, 'a', [], none]),
      ('test.arg_repr', [1, 'a']), ('test.cross_test', ['test.echo', {'args': ['a']}]), ('test.try', ['test.exception'])] %}
  function {{ loop.index }}:
    module.run:
      - {{ function }}: {{ args | json }}
  {% endfor %}
differences:
  - step: dry
    state: old-lacks-argument
    field: result
    because: Salt finds the missing argument only in a real run
    ours: false
  - step: dry
    state: old-lacks-argument
    field: comment
    because: Salt finds the missing argument only in a real run
    ours: 'The following arguments are missing: text'
  - state: woken-new
    field: name
    because: Salt adds its own keywords
    ours: [test.echo]
  - step: dry
    state: new
    field: comment
    because: Salt writes `FunctionTrue` for `Functions`
    ours: Functions test.echo, test.arg, test.ping to be executed.
  - step: dry
    state: new-twice
    field: comment
    because: Salt writes `FunctionTrue` for `Functions`
    ours: Functions test.echo, test.echo to be executed.
  - step: dry
    state: new-false
    field: comment
    because: Salt writes `FunctionTrue` for `Functions`
    ours: Functions test.false, test.true to be executed.
