about: init scripts, where systemd does not run
setup: |
  for name in plain up dying off restarted reloaded stuck; do
    cat > /etc/init.d/$name <<END
  #!/bin/sh
  ### BEGIN INIT INFO
  # Provides: $name
  # Default-Start: 2 3 4 5
  # Default-Stop: 0 1 6
  ### END INIT INFO
  [ \$1 = status ] || echo \$1 $name >> /run/events
  case \$1 in
    start|restart) [ $name != stuck ] && touch /run/$name ;;
    stop) rm -f /run/$name ;;
    status) test -e /run/$name ;;
  esac
  END
    chmod +x /etc/init.d/$name
  done
  for name in up dying restarted reloaded; do touch /run/$name; done
  touch /run/events
  rm /bin/systemctl /sbin/runlevel
  printf '#!/bin/sh\necho N 2\n' > /sbin/runlevel && chmod +x /sbin/runlevel
  for name in up dying off; do update-rc.d $name defaults; done
sls: |
  plain: service.running
  up:
    service.running: [enable: true]
  dying:
    service.dead: [enable: false]
  'off': service.disabled
  change:
    cmd.run: [name: touch /run/changed, creates: /run/changed]
  restarted:
    service.running: [watch: [cmd: change]]
  reloaded:
    service.running: [reload: true, watch: [cmd: change]]
  stuck: service.running
  absent: service.running
probe: cat /run/events; ls /etc/rc2.d | grep -E 'plain|up$|dying|off'
