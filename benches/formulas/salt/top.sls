base:
  '*':
    - timezone
    - locale
    - users
    - sudoers
    - sudoers.included
    - openssh
    - openssh.client
    - openssh.config
    - openssh.banner
    - rsyslog
    - logrotate
    - cron
    - postfix
    - postfix.config
    - php.fpm
    - nginx
