about: one-line and deb822 sources, keys, changes to a source, and removal
layers: [apt-repo]
setup: |
  for name in a b c d e f g h; do ln -s apt /srv/$name; done
  cp /srv/apt/key.asc /srv/a.asc
  cd /etc/apt/sources.list.d
  printf '# Kept.\ndeb [trusted=yes] file:/srv/c stable main\n' > c.list
  echo 'deb [trusted=yes] file:/srv/d stable main' > d.list
  echo 'deb [trusted=yes] file:/srv/e testing main' > e.list
  echo 'deb [trusted=yes] file:/srv/f stable main' > f.list
  printf 'Types: deb\nURIs: file:/srv/h\nSuites: stable\nComponents: main\nSigned-By: /srv/apt/key.gpg\n' > h.sources
sls: |
  signed:
    pkgrepo.managed:
      - name: deb [signed-by=/etc/apt/keyrings/a.gpg] file:/srv/a testing main
      - humanname: Ignored on Debian
      - file: /etc/apt/sources.list.d/a.list
      - key_url: /srv/a.asc
      - aptkey: false
  hotel:
    pkg.installed: [fromrepo: testing]
  trusted-key:
    pkgrepo.managed:
      - name: deb file:/srv/b stable main
      - file: /etc/apt/sources.list.d/b.list
      - key_url: /srv/apt/key.asc
      - comments: [from a state]
  more-components:
    pkgrepo.managed:
      - name: deb [trusted=yes] file:/srv/c stable main contrib
      - file: /etc/apt/sources.list.d/c.list
  switched-off:
    pkgrepo.managed:
      - name: deb [trusted=yes] file:/srv/d stable main
      - disabled: true
  cleaned:
    pkgrepo.managed:
      - name: deb [trusted=yes] file:/srv/e stable main
      - file: /etc/apt/sources.list.d/e.list
      - clean_file: true
  deb [trusted=yes] file:/srv/f stable main: pkgrepo.absent
  deb822:
    pkgrepo.managed:
      - name: deb [signed-by=/srv/apt/key.gpg] file:/srv/g stable main
      - file: /etc/apt/sources.list.d/g.sources
  deb822-there:
    pkgrepo.managed:
      - name: deb [signed-by=/srv/apt/key.gpg] file:/srv/h stable main
      - file: /etc/apt/sources.list.d/h.sources
probe: |
  cd /etc/apt
  grep -r . sources.list sources.list.d | sort
  cmp keyrings/a.gpg /srv/apt/key.gpg && stat -c %a keyrings/a.gpg
  apt-key list 2>/dev/null | grep -c 'Test repository'
differences:
  - step: dry
    state: hotel
    field: changes/hotel/new
    ours: installed
    because: its release is not configured yet, and Salt shows a version from another
  - step: dry
    state: more-components
    field: changes/line/new
    ours: deb [trusted=yes] file:/srv/c stable main contrib
    because: Salt's dry run loses the option
  - step: dry
    state: switched-off
    field: changes/line/new
    ours: '# deb [trusted=yes] file:/srv/d stable main'
    because: as above
  - {step: dry, state: deb822-there, field: result, ours: true, because: Salt never finds a stanza as it should be}
  - {step: dry, state: deb822-there, field: changes, ours: {}, because: as above}
  - state: deb822-there
    field: comment
    ours: Package repo 'deb [signed-by=/srv/apt/key.gpg] file:/srv/h stable main' already configured
    because: as above
  - step: second
    state: deb822
    field: comment
    ours: Package repo 'deb [signed-by=/srv/apt/key.gpg] file:/srv/g stable main' already configured
    because: as above
  - step: second
    state: more-components
    field: comment
    ours: Package repo 'deb [trusted=yes] file:/srv/c stable main contrib' already configured
    because: Salt writes a source with `trusted` again on every run
  - step: second
    state: cleaned
    field: comment
    ours: Package repo 'deb [trusted=yes] file:/srv/e stable main' already configured
    because: as above
