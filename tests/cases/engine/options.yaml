about: retry, parallel, runas, umask, slots, no_log and reloads, and states that are wrongly written
steps: [dry, first]
probe: cd /srv && stat -c '%n %a' * 2>/dev/null || true
sls: |
  third-time-lucky:
    cmd.run:
      - name: echo >> /srv/tries; test $(wc -l < /srv/tries) = 3
      - retry: {attempts: 5, interval: 0}
  gives-up:
    test.fail_without_changes:
      - retry: {attempts: 2, interval: 0}
  until-it-fails:
    test.nop:
      - retry: {attempts: 2, interval: 0, until: false}
  at-once:
    test.nop:
      - retry: true

  # Each waits for the other, so they end only if they run at the same time.
  left:
    cmd.run:
      - name: touch /srv/left; until test -e /srv/right; do sleep 0.05; done
      - parallel: true
      - timeout: 60
  right:
    cmd.run:
      - name: touch /srv/right; until test -e /srv/left; do sleep 0.05; done
      - parallel: true
      - timeout: 60
  joined:
    cmd.run:
      - name: ls /srv/left /srv/right
      - require: [left, right]

  as-deploy:
    module.run:
      - cmd.run: [id -un]
      - runas: deploy
  private:
    module.run:
      - cmd.run: [touch /srv/private]
      - umask: '077'
  public:
    cmd.run:
      - name: touch /srv/public

  slot-as-name:
    cmd.run:
      - name: __slot__:salt:test.echo('echo a, b') ~ " c"
  slot-with-path:
    test.show_notification:
      - text: __slot__:salt:test.arg(home=/srv).kwargs.home ~ /bin
  slot-in-dict:
    cmd.run:
      - name: echo $WHO
      - env:
        - WHO: __slot__:salt:cmd.run('id -un')

  hidden:
    test.succeed_with_changes:
      - no_log: true
  write-grain:
    cmd.run:
      - name: 'true'
      - reload_grains: true
      - reload_pillar: true
      - reload_modules: true

  misspelt: test.nopp
  lacks-argument: grains.present
  stray:
    test.nop:
      - colour: blue
differences:
  - state: misspelt
    field: comment
    because: we add the line and a suggestion
    ours: "State 'test.nopp' was not found in SLS 'case'\nReason: 'test.nopp' is not available.\nIt is named at salt://case.sls:65\nDid you mean 'test.nop'?\n"
