about: a command may say for itself what it changed
steps: [dry, first]
sls: |
  {% for id, line in [
      ('pairs', "echo working; echo \"changed=yes comment='Did it' size=3\""),
      ('unchanged', 'echo changed=no comment=Fine'),
      ('json', "echo '{\"changed\": true, \"comment\": \"Did it\", \"items\": [1]}'"),
      ('json-list', "echo '[1]'"),
      ('silent', 'echo complaint >&2'),
      ('prose', 'echo just words')] %}
  {{ id }}:
    cmd.run:
      - name: {{ line | json }}
      - stateful: true
  {% endfor %}
  asks-first:
    cmd.run:
      - name: echo; echo changed=yes comment=Done
      - stateful:
        - test_name: echo; echo changed=yes comment=Due
differences:
  - step: dry
    state: pairs
    field: comment
    because: Salt's is empty
    ours: "Command \"echo working; echo \"changed=yes comment='Did it' size=3\"\" would have been executed"
  - step: dry
    state: unchanged
    field: comment
    because: Salt's is empty
    ours: "Command \"echo changed=no comment=Fine\" would have been executed"
  - step: dry
    state: json
    field: comment
    because: Salt's is empty
    ours: "Command \"echo '{\"changed\": true, \"comment\": \"Did it\", \"items\": [1]}'\" would have been executed"
  - step: dry
    state: json-list
    field: comment
    because: Salt's is empty
    ours: "Command \"echo '[1]'\" would have been executed"
  - step: dry
    state: silent
    field: comment
    because: Salt's is empty
    ours: "Command \"echo complaint >&2\" would have been executed"
  - step: dry
    state: prose
    field: comment
    because: Salt's is empty
    ours: "Command \"echo just words\" would have been executed"
