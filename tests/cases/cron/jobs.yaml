about: jobs, variables and whole crontabs, beside lines that a person wrote
setup: |
  crontab - <<'END'
  5 5 * * * by-hand
  # Lines below here are managed by Salt, do not edit
  OLD=1
  MAILTO=nobody
  # SALT_CRON_IDENTIFIER:report
  1 2 * * * old-report
  7 * * * * unnamed
  # SALT_CRON_IDENTIFIER:stale
  1 1 * * * stale
  END
files:
  tab: "0 {{ hour }} * * * nightly\n"
sls: |
  new-report:
    cron.present: [identifier: report, minute: 30, hour: 2]
  unnamed:
    cron.present: [minute: random]
  backup --all > /dev/null:
    cron.present: [minute: '*/5', dayweek: MON, comment: "Two\nlines"]
  warm:
    cron.present: [special: '@reboot', user: deploy, commented: true]
  stale: cron.absent
  never: cron.absent
  MAILTO:
    cron.env_present: [value: ops]
  PATH:
    cron.env_present: [value: '/bin:/usr/bin']
  OLD: cron.env_absent
  salt://tab:
    cron.file: [user: fred, template: jinja, context: {hour: 3}]
  bad:
    cron.present: [minute: 99]
drift: crontab -u deploy -r; echo '1 1 * * * other' | crontab -u fred -
probe: for user in root deploy fred; do crontab -u $user -l 2>&1 || true; done
calls: [cron.list_tab root]
mask: ['"[^"]*":\d+: bad']
differences:
  - step: second
    state: salt://tab
    field: changes
    because: Salt reports on its temporary copy of the crontab
    ours: {}
  - step: drifted
    state: salt://tab
    field: changes
    because: Salt reports on its temporary copy of the crontab
    ours: {"diff": "--- \n+++ \n@@ -1 +1 @@\n-1 1 * * * other\n+0 3 * * * nightly\n"}
  - state: salt://tab
    field: changes
    because: Salt reports on its temporary copy of the crontab
    ours: {"diff": "--- \n+++ \n@@ -0,0 +1 @@\n+0 3 * * * nightly\n"}
  - {step: dry, state: 'salt://tab', field: comment, because: Salt reports on its temporary copy of the crontab, ours: Crontab for user fred is set to be updated}
