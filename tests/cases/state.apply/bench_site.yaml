about: the benchmark's highstate, with top file, pillar, Jinja and templates
site: benches/site
drift: |
  echo stray >> /srv/site/app3/app.conf
  chmod 777 /srv/site/app4
  ln -sfn /etc/hostname /srv/site/app5/current.conf
  rm -r /srv/site/app6
  gpasswd -d bo operators
probe: |
  getent group operators
  getent passwd ada bo cy di
  find /srv -mindepth 1 -printf '%p %y %m %u:%g %l\n' | sort
  cat /srv/site/app[03]/app.conf
