about: services under the real OpenRC
salt: 3006
layers: [openrc]
setup: |
  rm /bin/systemctl /etc/os-release /etc/debian_version
  printf 'NAME=Gentoo\nID=gentoo\n' > /etc/os-release
  rm -r /etc/init.d/* /etc/runlevels/*/*
  for name in plain boot dying restarted stuck; do
    cat > /etc/init.d/$name <<'END'
  #!/sbin/openrc-run
  start() { echo start $RC_SVCNAME >> /run/events; [ $RC_SVCNAME != stuck ]; }
  stop() { echo stop $RC_SVCNAME >> /run/events; }
  END
    chmod +x /etc/init.d/$name
  done
  mkdir /run/openrc && touch /run/openrc/softlevel && openrc default
  for name in dying restarted; do rc-service $name start; done
  rc-update add dying default
sls: |
  plain: service.running
  boot:
    service.running: [enable: true]
  dying:
    service.dead: [enable: false]
  change:
    cmd.run: [name: touch /run/changed, creates: /run/changed]
  restarted:
    service.running: [watch: [cmd: change]]
  stuck: service.running
  absent: service.running
probe: cat /run/events; ls /etc/runlevels/default
differences:
  - step: first
    state: stuck
    field: comment
    ours: &stuck "Service stuck failed to start\n* ERROR: stuck failed to start"
    because: we add what the script said
  - {step: second, state: stuck, field: comment, ours: *stuck, because: as above}
