about: failhard ends a real run, but what has changed is still heard
steps: [dry, first]
sls: |
  changed: test.succeed_with_changes
  listener:
    test.nop:
      - listen: [changed]
  soft: test.fail_without_changes
  hard:
    test.fail_without_changes:
      - failhard: true
  never: test.nop
