about: unless, onlyif, creates and check_cmd, with commands and with functions
steps: [dry, first]
setup: touch /srv/there
pillar: {on_pillar: {flag: true, none: false}}
sls: |
  {% for key in ['unless', 'onlyif'] %}
  {% for test in ['true', 'false', ['true', 'true'], ['true', 'false'], ['false', 'true'], true,
                  [{'fun': 'test.true'}], [{'fun': 'test.false'}],
                  [{'fun': 'test.echo', 'args': ['']}], [{'fun': 'test.echo', 'text': 'x'}],
                  [{'fun': 'cmd.run_all', 'cmd': 'echo x', 'get_return': 'stderr'}],
                  [{'fun': 'cmd.run_all', 'cmd': 'echo x', 'get_return': 'stdout'}],
                  [{'fun': 'cmd.run', 'cmd': 'ls /missing'}]] %}
  {{ key }} {{ loop.index }}:
    test.succeed_with_changes:
      - {{ key }}: {{ test | json }}
  {% endfor %}
  {% endfor %}

  {% for paths in ['/srv/there', '/srv/missing', ['/srv/there', '/etc'], ['/srv/there', '/srv/missing']] %}
  creates {{ loop.index }}:
    test.succeed_with_changes:
      - creates: {{ paths | json }}
  {% endfor %}

  all-three:
    test.succeed_with_changes:
      - onlyif: 'true'
      - unless: 'false'
      - creates: /srv/there
  settings-of-the-state:
    cmd.run:
      - name: echo ran
      - cwd: /srv
      - runas: deploy
      - env: {WORD: hello}
      - shell: /bin/bash
      - onlyif: '[[ $PWD == /srv && $(id -un) == deploy && $WORD == hello ]]'
  settings-left-out:
    cmd.run:
      - name: echo ran
      - runas: deploy
      - cmd_opts_exclude: [runas]
      - onlyif: test "$(id -un)" = root
  no-such-user:
    cmd.run:
      - name: echo ran
      - runas: nobody-here
      - unless: 'false'
  stopped-does-not-react:
    cmd.wait:
      - name: echo ran
      - watch: [creates 2]
      - unless: 'true'
  check-passes:
    test.fail_without_changes:
      - check_cmd: ['true']
  check-fails:
    test.succeed_with_changes:
      - check_cmd: ['true', 'false']
differences:
  - step: first
    state: settings-left-out
    field: changes
    because: Salt runs the test as the user even so
    ours: {"pid": "<pid>", "retcode": 0, "stdout": "ran", "stderr": ""}
  - state: settings-left-out
    field: changes
    because: Salt runs the test as the user even so
    ours: {"cmd": "echo ran"}
  - step: dry
    state: settings-left-out
    field: result
    because: Salt runs the test as the user even so
    ours: null
  - step: dry
    state: settings-left-out
    field: comment
    because: Salt runs the test as the user even so
    ours: 'Command "echo ran" would have been executed'
  - step: first
    state: settings-left-out
    field: comment
    because: Salt runs the test as the user even so
    ours: 'Command "echo ran" run'
