# shellcheck shell=bash
# bsdtar to make archives with, and strace to make a system call fail.

apt-get update
apt-get install libarchive-tools strace
