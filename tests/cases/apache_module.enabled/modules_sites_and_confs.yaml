about: modules, sites and snippets are switched on and off, and one that does not exist fails
salt: 3006
layers: [apache]
setup: echo '# shop' > /etc/apache2/sites-available/shop.conf
sls: |
  rewrite: apache_module.enabled
  alias: apache_module.enabled
  status: apache_module.disabled
  ldap: apache_module.disabled
  nothing: apache_module.enabled
  shop: apache_site.enabled
  000-default.conf: apache_site.disabled
  nowhere: apache_site.enabled
  security: apache_conf.disabled
  charset: apache_conf.enabled
  unheard: apache_conf.enabled
drift: a2dismod rewrite; a2ensite 000-default; a2disconf charset
probe: ls /etc/apache2/*-enabled
