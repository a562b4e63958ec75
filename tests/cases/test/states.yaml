about: the states that only pretend
steps: [dry, first]
pillar: {name: web, port: 80, flags: [a]}
sls: |
  {% for function in ['nop', 'succeed_without_changes', 'succeed_with_changes', 'fail_without_changes',
                      'fail_with_changes', 'configurable_test_state'] %}
  {{ function }}: test.{{ function }}
  {% endfor %}
  own-words: {test.fail_without_changes: [comment: Not on Fridays]}
  configured: {test.configurable_test_state: [changes: false, result: false, warnings: Careful]}
  fails-dry-too: {test.configurable_test_state: [result: false, allow_test_mode_failure: true]}
  note: {test.show_notification: [text: Hello]}
  pillar-good: {test.check_pillar: [present: name, integer: [port], listing: flags, verbose: true]}
  pillar-bad: {test.check_pillar: [present: [missing], boolean: port]}
differences:
  - state: pillar-good
    field: result
    because: Salt masks the pillar's numbers before it checks their type
    ours: true
  - state: pillar-good
    field: comment
    because: Salt masks the pillar's numbers before it checks their type
    ours: "Those keys passed the check:\n- name (None)\n- port (<class 'int'>)\n- flags (<class 'list'>)\n"
