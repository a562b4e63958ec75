about: services are started, stopped, enabled, masked, and restarted or reloaded on a watch
host: systemd
setup: |
  cd /etc/systemd/system
  for name in plain boot up dying kept off hidden shown restarted reloaded watched unmasked 'each@'; do
    printf '[Service]\nExecStartPre=/bin/sh -c "echo start %%N >> /run/events"\nExecStart=/bin/sleep 999\n' > $name.service
    printf 'ExecReload=/bin/sh -c "echo reload %%N >> /run/events"\n[Install]\nWantedBy=multi-user.target\n' >> $name.service
  done
  mv hidden.service shown.service unmasked.service /lib/systemd/system
  printf '[Timer]\nOnActiveSec=1d\nUnit=plain.service\n[Install]\nWantedBy=timers.target\n' > daily.timer
  systemctl daemon-reload
  systemctl start up dying restarted reloaded watched
  systemctl enable dying off
  systemctl mask shown unmasked
sls: |
  plain: service.running
  boot:
    service.running: [enable: true]
  up:
    service.running: [enable: true]
  daily.timer:
    service.running: [enable: true]
  each@one:
    service.running: [enable: true]
  dying:
    service.dead: [enable: false]
  kept: service.enabled
  'off': service.disabled
  hidden: service.masked
  shown: service.unmasked
  unmasked:
    service.running: [unmask: true]
  absent: service.dead
  absent-too: service.disabled
  change:
    cmd.run: [name: touch /run/changed, creates: /run/changed]
  restarted:
    service.running: [watch: [cmd: change]]
  reloaded:
    service.running: [reload: true, watch: [cmd: change]]
  new-unit:
    cmd.run:
      - name: printf '[Service]\nExecStart=/bin/sleep 999\n' > /etc/systemd/system/new.service
      - creates: /etc/systemd/system/new.service
  new: service.running
  edit-unit:
    cmd.run:
      - name: sed -i s/999/777/ /etc/systemd/system/watched.service
      - onlyif: grep -q 999 /etc/systemd/system/watched.service
  watched:
    service.running: [watch: [cmd: edit-unit]]
drift: systemctl stop plain; systemctl disable boot; systemctl start dying
probe: |
  for name in plain boot up daily.timer each@one dying kept off hidden shown unmasked; do
    echo $name $(systemctl is-active $name) $(systemctl is-enabled $name)
  done
  sort /run/events
  pgrep -cf '^/bin/sleep 777'
