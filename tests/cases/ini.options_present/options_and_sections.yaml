about: options and sections of INI files are set and removed
setup: |
  cd /srv
  for name in set strict unset cut; do
    printf 'top = 1\n\n[main]\n# note\nport = 22\n#debug = no\nhost = db\n\n[old]\na = b\n' > $name
  done
sls: |
  /srv/set:
    ini.options_present:
      - sections: {top: 2, main: {port: 2222, host: db, debug: 'yes', user: app}, new: {x: true}}
  /srv/strict: {ini.options_present: [sections: {top: 1, main: {port: 22}}, strict: true]}
  /srv/made: {ini.options_present: [sections: {a: {b: c}}, separator: ':']}
  /srv/unset: {ini.options_absent: [sections: {main: [port, none]}]}
  /srv/cut: {ini.sections_absent: [sections: [old, none]]}
  /srv/no/folder: {ini.options_present: [sections: {a: {b: c}}]}
drift: cd /srv && sed -i s/2222/1/ set && printf '\n[old]\na = b\n' >> cut
calls:
  - ini.get_ini /srv/set
probe: |
  cd /srv
  find . -mindepth 1 -printf "%p %y %m %u:%g %l\n" | sort
  find . -type f | sort | xargs -r grep -a "" /dev/null | cat -v
differences:
  - step: dry
    state: /srv/no/folder
    field: comment
    because: Salt gives a Python traceback
    ours: "Changed key b in section a.\n"
  - state: /srv/no/folder
    field: comment
    because: Salt gives a Python traceback
    ours: "Could not write /srv/no/folder: No such file or directory"
