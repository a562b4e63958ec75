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
