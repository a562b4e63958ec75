about: a state whose prereq failed does not run, and nor does what requires it
steps: [first]
probe: ls /srv
sls: |
  drain:
    test.fail_without_changes:
      - prereq: [cmd: deploy]
  deploy:
    cmd.run:
      - name: touch /srv/deployed
  serve:
    test.nop:
      - require: [deploy]
differences:
  - state: deploy
    field: result
    because: Salt reports the dry run of a state that it never ran
    ours: false
  - state: deploy
    field: comment
    because: Salt reports the dry run of a state that it never ran
    ours: 'One or more requisite failed: case.drain'
  - state: serve
    field: result
    because: Salt goes on as if the deployment had happened
    ours: false
  - state: serve
    field: comment
    because: Salt goes on as if the deployment had happened
    ours: 'One or more requisite failed: case.deploy'
