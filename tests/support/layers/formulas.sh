# shellcheck shell=bash
# What the benchmark's site of formulas manages, installed and not started, and strace to list its commands.

printf '#!/bin/sh\nexit 101\n' > /usr/sbin/policy-rc.d
chmod 755 /usr/sbin/policy-rc.d
debconf-set-selections <<END
postfix postfix/main_mailer_type select Local only
postfix postfix/mailname string localhost
END
apt-get update
apt-get install apache2 logrotate nginx postfix rsyslog strace
rm /usr/sbin/policy-rc.d
systemctl disable apache2 nginx postfix rsyslog
