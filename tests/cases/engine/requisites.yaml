about: each requisite runs, skips or fails its state, in Salt's order
steps: [dry, first]
files:
  other.sls: |
    other-changed: test.succeed_with_changes
    other-quiet: test.nop
sls: |
  include: [other]

  early-but-waits:
    test.nop:
      - require: [test: late]
  quiet: test.succeed_without_changes
  changed: test.succeed_with_changes
  changed-too: test.succeed_with_changes
  failed: test.fail_without_changes
  failed-with-changes: test.fail_with_changes
  late: test.nop

  {% for kind in ['require', 'require_any', 'watch', 'watch_any', 'onchanges', 'onchanges_any',
                  'onfail', 'onfail_any', 'onfail_all'] %}
  {% for targets in [['quiet'], ['changed'], ['failed'], ['failed-with-changes'], ['quiet', 'changed'],
                     ['quiet', 'failed'], ['changed', 'failed']] %}
  {{ kind }} of {{ targets | join(' and ') }}:
    test.nop:
      - {{ kind }}: {{ targets | json }}
  {% endfor %}
  {% endfor %}

  {% for kind in ['require', 'watch', 'onchanges', 'onfail'] %}
  target of {{ kind }}_in: test.nop
  source of {{ kind }}_in:
    test.succeed_with_changes:
      - {{ kind }}_in: [test: target of {{ kind }}_in]
  {% endfor %}

  cascade:
    test.nop:
      - require: [require of failed]
  handles-cascade:
    test.nop:
      - onfail: [cascade]
  after-skipped:
    test.nop:
      - require: [onchanges of quiet]
  any-of-skipped-and-failed:
    test.nop:
      - require_any: [onchanges of quiet, failed]
  onfail-with-onchanges:
    test.nop:
      - onfail: [quiet]
      - onchanges: [changed]
  onchanges-with-watch:
    test.nop:
      - onchanges: [quiet]
      - watch: [changed]
  watch-after-own-change:
    test.succeed_with_changes:
      - watch: [changed]
  by-sls:
    test.nop:
      - watch: [sls: other]
  by-glob:
    test.nop:
      - onchanges: [test: changed*]
  named:
    test.succeed_with_changes:
      - name: its-name
  by-name:
    test.nop:
      - watch: [test: its-name]

  defaults:
    test.configurable_test_state:
      - comment: inherited
      - changes: false
      - use_in: [test: heir-by-use-in]
  heir:
    test.configurable_test_state:
      - use: [test: defaults]
  heir-by-use-in: test.configurable_test_state

  goes-last:
    test.nop:
      - order: last
  goes-first:
    test.nop:
      - order: 1
differences:
  - state: watch_any of changed
    field: changes/Requisites with changes
    because: Salt leaves out the targets of watch_any
    ours: ['test: changed']
  - state: watch_any of quiet and changed
    field: changes/Requisites with changes
    because: Salt leaves out the targets of watch_any
    ours: ['test: changed']
  - state: watch_any of changed and failed
    field: changes/Requisites with changes
    because: Salt leaves out the targets of watch_any
    ours: ['test: changed']
  - step: dry
    state: watch_any of failed-with-changes
    field: changes/Requisites with changes
    because: Salt leaves out the targets of watch_any
    ours: ['test: failed-with-changes']
