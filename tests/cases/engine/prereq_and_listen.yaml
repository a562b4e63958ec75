about: prereq runs a state before a coming change, and listen runs one after all others
probe: cat /tmp/log 2>/dev/null || true
sls: |
  {% macro log(id) %}{{ id }}:
    cmd.run:
      - name: echo {{ id }} >> /tmp/log{% endmacro %}

  {{ log('deploy') }}
      - creates: /tmp/deployed
  {{ log('drain') }}
      - prereq: [cmd: deploy]
  {{ log('announce') }}
      - prereq: [cmd: drain]
  mark:
    cmd.run:
      - name: touch /tmp/deployed
      - creates: /tmp/deployed
      - require: [deploy]

  {{ log('before-change') }}
  change:
    test.succeed_with_changes:
      - prereq_in: [cmd: before-change]

  broken: test.fail_without_changes
  {{ log('before-broken') }}
      - prereq: [test: broken]

  restart:
    cmd.wait:
      - name: echo restart >> /tmp/log
      - listen: [cmd: deploy, cmd: mark]
  reload:
    cmd.wait:
      - name: echo reload >> /tmp/log
  config:
    test.succeed_with_changes:
      - listen_in: [cmd: reload]
  deaf:
    cmd.wait:
      - name: echo deaf >> /tmp/log
      - listen: [test: broken]
  held-back:
    cmd.wait:
      - name: echo held-back >> /tmp/log
      - listen: [config]
      - unless: 'true'
  lost:
    test.nop:
      - listen: [cmd: nowhere]
  {{ log('last') }}
