about: the zone and the locale are set, and unknown ones fail
setup: |
  rm /usr/bin/timedatectl
  printf '0.0 0 0.0\n0\nUTC\n' > /etc/adjtime
  printf '# en_US ISO-8859-1\n' > /etc/locale.gen
  echo LANG=C > /etc/default/locale
sls: |
  Europe/Paris: timezone.system
  en_US ISO-8859-1: locale.present
  C.UTF-8: locale.system
  xx_XX.UTF-8: locale.present
drift: ln -sf /usr/share/zoneinfo/UTC /etc/localtime; echo UTC > /etc/timezone; echo LANG=C > /etc/default/locale
probe: readlink /etc/localtime; cat /etc/timezone; grep -v '^#' /etc/default/locale | tr -d '"'; locale -a
differences:
  - {step: first, state: xx_XX.UTF-8, field: comment, because: Salt gives no cause, ours: &cause 'Failed to generate locale xx_XX.UTF-8: It is not in /usr/share/i18n/SUPPORTED'}
  - {step: second, state: xx_XX.UTF-8, field: comment, because: Salt gives no cause, ours: *cause}
  - {step: drifted, state: xx_XX.UTF-8, field: comment, because: Salt gives no cause, ours: *cause}
