about: every way to give a file its content, owner and mode
setup: |
  cd /srv
  printf 'one\ntwo\nthree\n' | tee old kept loose hidden real checked refused local >/dev/null
  echo 'exit 0' > program && chmod 750 program
  printf 'bin\0ary' > binary
  ln -s real link && ln -s real unlinked
  mkdir folder shared && chgrp users shared && chmod 2775 shared
files:
  plain.txt: "one\n2\nthree\n"
  app.j2: |
    {{ name }} {{ source }} {{ user }} {{ mode }} {{ port }} {{ host }} {{ stray }} {{ pillar.word }}
    {% for key, lines in (accumulator or {}).items() %}{{ key }}={{ lines | join(',') }}{% endfor %}
  run.sh: "exit 0\n"
pillar: {word: hello, key: {pem: "line 1\nline 2"}}
sls: |
  /srv/new: {file.managed: [contents: text]}
  /srv/lines: {file.managed: [contents: [a, 2, true], mode: 600, user: deploy]}
  /srv/bare: {file.managed: [contents: "a\n", contents_newline: false, mode: '0755']}
  /srv/empty: {file.managed: [mode: 640, group: users]}
  /srv/pillar: {file.managed: [contents_pillar: 'key:pem', owner: fred]}
  /srv/grain: {file.managed: [contents_grains: id]}
  /srv/inline: {file.managed: [contents: "{% raw %}{{ port }}{% endraw %}", template: jinja, context: {port: 80}]}
  /srv/optional: {file.managed: [contents: x, create: false]}
  /srv/source: {file.managed: [source: 'salt://plain.txt']}
  /srv/fallback: {file.managed: [source: ['salt://none', '/srv/none', 'salt://plain.txt', 'salt://run.sh']]}
  /srv/copy: {file.managed: [source: /srv/local, user: 4242, group: 4242]}
  /srv/url: {file.managed: [source: 'file:///srv/local']}
  /srv/script: {file.managed: [source: /srv/program, mode: keep]}
  /srv/a/b/deep: {file.managed: [contents: x, makedirs: true, mode: 640, user: deploy]}
  /srv/c/deep: {file.managed: [contents: x, makedirs: true, dir_mode: 711]}
  /srv/shared/file: {file.managed: [contents: x, group: users]}
  /srv/old: {file.managed: [source: 'salt://plain.txt', mode: 600, user: deploy, group: users]}
  /srv/kept: {file.managed: [contents: other, replace: false]}
  /srv/loose: {file.managed: [mode: 600]}
  /srv/hidden: {file.managed: [contents: secret, show_changes: false]}
  /srv/binary: {file.managed: [contents: text]}
  /srv/link: {file.managed: [contents: through]}
  /srv/checked: {file.managed: [contents: good, check_cmd: grep -q good]}
  /srv/shown: {file.managed: [contents: first, new_file_diff: true]}
  notes:
    file.accumulated: [filename: /srv/app, text: [x, y], require_in: [file: /srv/app]]
  /srv/app:
    file.managed:
      - source: salt://app.j2
      - template: jinja
      - user: deploy
      - mode: 644
      - stray: passed
      - defaults: {port: 1, host: db}
      - context: {port: 2}

  /srv/refused: {file.managed: [contents: bad, check_cmd: grep -q good]}
  /srv/folder: {file.managed: [contents: x]}
  /srv/no/parent: {file.managed: [contents: x]}
  /srv/no-user: {file.managed: [contents: x, user: ghost, group: ghosts]}
  /srv/no-pillar: {file.managed: [contents_pillar: 'no:key']}
  /srv/no-source: {file.managed: [source: 'salt://none']}
  /srv/no-sources: {file.managed: [source: ['salt://none', 'salt://neither']]}
  /srv/no-hash: {file.managed: [source: 'http://127.0.0.1:9/x']}
  /srv/both: {file.managed: [source: 'salt://plain.txt', contents: x]}
  /srv/blank: {file.managed: [contents: '', allow_empty: false]}
  relative: {file.managed: [contents: x]}
  orphan: {file.accumulated: [filename: /srv/app, text: z]}
drift: |
  cd /srv
  echo more | tee -a app source script real >/dev/null
  chmod 666 lines empty loose && chown root old && rm a/b/deep
probe: |
  cd /srv
  find . -mindepth 1 -printf "%p %y %m %u:%g %l\n" | sort
  find . -type f | sort | xargs -r grep -a "" /dev/null | cat -v
