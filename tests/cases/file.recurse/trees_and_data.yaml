about: directories of the state tree are copied and cleaned, and data is serialized
setup: |
  cd /srv
  mkdir -p cleaned && touch file cleaned/stray cleaned/x.log
  echo '{"a": 1, "deep": {"b": 2}}' > merged.json
files:
  site/index: "{{ port }}\n"
  site/conf/app.ini: "app\n"
  site/conf/more/skip.bak: "old\n"
  one/only: "one\n"
  two/only: "two\n"
  two/extra: "extra\n"
pillar: {data: {list: [1, two], text: "a\nb"}}
sls: |
  /srv/site:
    file.recurse:
      - source: salt://site
      - template: jinja
      - context: {port: 80}
      - user: deploy
      - file_mode: 640
      - dir_mode: 750
      - exclude_pat: '*.bak'
  /srv/shallow: {file.recurse: [source: 'salt://site/', maxdepth: 0]}
  /srv/picked: {file.recurse: [source: 'salt://site', include_pat: 'E@\.ini$']}
  /srv/second: {file.recurse: [source: ['salt://none', 'salt://one', 'salt://two']]}
  /srv/merged: {file.recurse: [source: ['salt://one', 'salt://two'], merge: true]}
  /srv/cleaned: {file.recurse: [source: 'salt://two', clean: true, exclude_pat: '*.log']}
  /srv/data.yaml: {file.serialize: [dataset_pillar: data, mode: 600]}
  /srv/data.json: {file.serialize: [dataset: {b: [1, 2], a: null}, formatter: json, user: deploy]}
  /srv/merged.json: {file.serialize: [dataset: {deep: {b: 3, c: 4}}, serializer: json, merge_if_exists: true]}

  /srv/file: {file.recurse: [source: 'salt://one']}
  /srv/none: {file.recurse: [source: 'salt://none']}
  /srv/local: {file.recurse: [source: /etc]}
  /srv/mode: {file.recurse: [source: 'salt://one', mode: 644]}
  /srv/no-data: file.serialize
drift: |
  cd /srv
  echo drift | tee site/index data.yaml cleaned/again >/dev/null && chmod 600 site/conf/app.ini
probe: |
  cd /srv
  find . -mindepth 1 -printf "%p %y %m %u:%g %l\n" | sort
  find . -type f | sort | xargs -r grep -a "" /dev/null | cat -v
differences:
  - step: dry
    state: /srv/site
    field: comment
    because: Salt lists the paths in a random order
    ours: "#### /srv/site ####\nThe following files will be changed:\n/srv/site: directory - new\n\n\n#### /srv/site/conf ####\nThe following files will be changed:\n/srv/site/conf: directory - new\n\n\n#### /srv/site/conf/app.ini ####\nThe file /srv/site/conf/app.ini is set to be changed\nNote: No changes made, actual changes may\nbe different due to other states.\n\n#### /srv/site/index ####\nThe file /srv/site/index is set to be changed\nNote: No changes made, actual changes may\nbe different due to other states."
  - step: dry
    state: /srv/merged
    field: comment
    because: Salt lists the paths in a random order
    ours: "#### /srv/merged ####\nThe following files will be changed:\n/srv/merged: directory - new\n\n\n#### /srv/merged/extra ####\nThe file /srv/merged/extra is set to be changed\nNote: No changes made, actual changes may\nbe different due to other states.\n\n#### /srv/merged/only ####\nThe file /srv/merged/only is set to be changed\nNote: No changes made, actual changes may\nbe different due to other states."
  - step: dry
    state: /srv/cleaned
    field: comment
    because: Salt lists the paths in a random order
    ours: "#### /srv/cleaned/extra ####\nThe file /srv/cleaned/extra is set to be changed\nNote: No changes made, actual changes may\nbe different due to other states.\n\n#### /srv/cleaned/only ####\nThe file /srv/cleaned/only is set to be changed\nNote: No changes made, actual changes may\nbe different due to other states.\n\n#### removed ####\n/srv/cleaned/stray"
