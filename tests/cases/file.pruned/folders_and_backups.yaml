about: empty directories go, and so do the backups that no rule retains
setup: |
  mkdir -p /srv/empty /srv/full /srv/nest/a/b /srv/mixed/a/b /srv/young /srv/named /srv/timed && cd /srv
  touch full/file mixed/a/file named/README
  for day in $(seq 0 3 420); do touch "named/db-$(date -d "2023-12-01 + $day days" +%Y%m%d).sql"; done
  for hour in $(seq 0 5 60); do touch -d "2024-02-27 00:10 UTC + $hour hours" "timed/at-$hour"; done
probe: find /srv | sort
sls: |
  /srv/empty: file.pruned
  /srv/full: file.pruned
  /srv/nest: {file.pruned: [recurse: true]}
  /srv/mixed: {file.pruned: [ignore_errors: true]}
  /srv/young: {file.pruned: [recurse: true, older_than: 2]}
  /srv/named:
    file.retention_schedule:
      - strptime_format: db-%Y%m%d.sql
      - retain: {most_recent: 3, first_of_week: 6, first_of_month: 4, first_of_year: all}
  /srv/timed: {file.retention_schedule: [retain: {first_of_hour: 2, first_of_day: 2}]}
  /srv/none: {file.retention_schedule: [retain: {most_recent: 1}]}
differences:
  - {step: second, state: /srv/mixed, field: result, because: &why Salt heeds ignore_errors only if it removed something, ours: true}
  - {step: second, state: /srv/mixed, field: comment, because: *why, ours: ''}
  - {step: second, state: /srv/mixed, field: changes/deleted, because: *why, ours: (absent)}
  - {step: second, state: /srv/mixed, field: changes/errors, because: *why, ours: (absent)}
  - {step: dry, state: /srv/young, field: result, because: &idle Salt foretells a removal that it will not make, ours: true}
  - {step: dry, state: /srv/young, field: comment, because: *idle, ours: ''}
  - {step: dry, state: /srv/young, field: changes/deleted, because: *idle, ours: (absent)}
