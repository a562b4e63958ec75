about: the states that edit part of a file
setup: |
  cd /srv
  for name in r1 r2 r3 r4 r5 l1 l2 l3 l4 l5 l6 k1 k2 k3 k4 c1 u1 a1 a2 a3 p1 p2 b2 b3 b4 same; do
    printf '[main]\nport=22\n#debug=no\n  host = db\nport=23\nend\n' > $name
  done
  printf 'top\n# BEGIN\nold\n# END\nbottom\n' | tee b1 b5 >/dev/null
  printf '# BEGIN\nold\n' > open
  printf 'no line end' > a4
files:
  snippet: "from {{ grains.id }}\n"
sls: |
  /srv/r1: {file.replace: [pattern: '^port=(\d+)$', repl: 'Port \1']}
  /srv/r2: {file.replace: [pattern: '^PORT=22', repl: port=2222x, flags: [ignorecase, multiline], count: 1, backup: false, unless: grep -q x /srv/r2]}
  /srv/r3: {file.replace: [pattern: '^user=.*', repl: user=app, append_if_not_found: true, backup: .orig]}
  /srv/r4: {file.replace: [pattern: '^nothing', repl: x, prepend_if_not_found: true, not_found_content: '# head']}
  /srv/r5: {file.replace: [pattern: end, repl: 'C:\new', backslash_literal: true, show_changes: false]}
  /srv/absent: {file.replace: [pattern: a, repl: b, ignore_if_missing: true]}
  /srv/l1: {file.line: [mode: replace, match: host =, content: host = web]}
  /srv/l2: {file.line: [mode: delete, match: '^#debug']}
  /srv/l3: {file.line: [mode: ensure, content: first, after: '^\[main']}
  /srv/l4: {file.line: [mode: ensure, content: debug=yes, after: port=22, before: host]}
  /srv/l5: {file.line: [mode: insert, content: last, before: ^end]}
  /srv/l6: {file.line: [mode: insert, content: '# top', location: start, unless: grep -q top /srv/l6]}
  /srv/k1: {file.keyvalue: [key: port, value: 2222]}
  /srv/k2: {file.keyvalue: [key_values: {debug: 'yes', user: app}, uncomment: '#', append_if_not_found: true]}
  /srv/k3: {file.keyvalue: [key: PORT, value: '1', key_ignore_case: true, count: -1]}
  /srv/k4: {file.keyvalue: [key: name, value: x, separator: ' ', prepend_if_not_found: true]}
  /srv/k5: {file.keyvalue: [key: a, value: b, create_if_missing: true]}
  /srv/c1: {file.comment: [regex: ^port]}
  /srv/u1: {file.uncomment: [regex: ^debug, backup: false]}
  /srv/a1: {file.append: [text: ['host  =   db', one, "two\nthree"]]}
  /srv/a2: {file.append: [source: 'salt://snippet']}
  /srv/a3: {file.append: [text: secret, show_changes: false]}
  /srv/a4: {file.append: [text: next]}
  /srv/d/a5: {file.append: [text: new, makedirs: true]}
  /srv/p1: {file.prepend: [text: [end, '# one', '# two']]}
  /srv/p2: {file.prepend: [text: end, header: true, unless: 'head -1 /srv/p2 | grep -q end']}
  /srv/b1: {file.blockreplace: [marker_start: '# BEGIN', marker_end: '# END', content: new]}
  /srv/b2: {file.blockreplace: [source: 'salt://snippet', append_if_not_found: true]}
  /srv/b3: {file.blockreplace: [content: x, prepend_if_not_found: true, backup: false]}
  /srv/b4: {file.blockreplace: [content: x, insert_after_match: host]}
  hosts: {file.accumulated: [filename: /srv/b5, text: [a, b], require_in: [file: /srv/b5]]}
  /srv/b5: {file.blockreplace: [marker_start: '# BEGIN', marker_end: '# END', content: first]}

  replace-missing: {file.replace: [name: /srv/none, pattern: a, repl: b]}
  line-missing: {file.line: [name: /srv/none, mode: delete, match: a]}
  line-no-mode: {file.line: [name: /srv/same, content: a]}
  keyvalue-missing: {file.keyvalue: [name: /srv/none, key: a, value: b]}
  comment-missing: {file.comment: [name: /srv/same, regex: ^nothing]}
  comment-ignored: {file.comment: [name: /srv/same, regex: ^nothing, ignore_missing: true]}
  uncomment-missing: {file.uncomment: [name: /srv/same, regex: nothing]}
  append-no-folder: {file.append: [name: /srv/no/file, text: a]}
  prepend-no-folder: {file.prepend: [name: /srv/no/file, text: a]}
  no-markers: {file.blockreplace: [name: /srv/same, content: a]}
  /srv/open: {file.blockreplace: [marker_start: '# BEGIN', marker_end: '# END']}
drift: |
  cd /srv
  for name in r1 l1 l4 k1 c1 u1 a1 p1 b2; do cp same $name; done
probe: |
  cd /srv
  find . -mindepth 1 -printf "%p %y %m %u:%g %l\n" | sort
  find . -type f | sort | xargs -r grep -a "" /dev/null | cat -v
differences:
  - state: no-markers
    field: comment
    because: Salt points to a log that says no more
    ours: "Encountered error managing block: Cannot edit marked block. Markers were not found in file."
  - state: /srv/open
    field: comment
    because: Salt points to a log that says no more
    ours: "Encountered error managing block: Unterminated marked block. End of file reached before marker_end."
