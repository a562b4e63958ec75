# shellcheck shell=bash
# What the benchmark's site of formulas manages, and strace to list its commands. Only rsyslog starts:
# its socket refuses to while it is disabled.

printf '#!/bin/sh\nexit 101\n' > /usr/sbin/policy-rc.d
chmod 755 /usr/sbin/policy-rc.d
debconf-set-selections <<END
postfix postfix/main_mailer_type select Local only
postfix postfix/mailname string localhost
END
apt-get update
apt-get install logrotate nginx php-fpm postfix rsyslog strace
rm /usr/sbin/policy-rc.d
systemctl disable nginx php8.2-fpm postfix
