about: hard links, pipes, files from base64, and a binary file among templates
setup: |
  mkdir -p /srv/folder && cd /srv
  echo data > data; echo other > other; ln other moved
  echo mine | tee forced precious changed > /dev/null
  mkfifo -m 644 open-pipe
  printf '\377\376\0\0a\0\0\0=\0\0\0001\0\0\0\n\0\0\0' > wide
  ln -s folder current; touch current.old
prepare: |
  mkdir site; printf '\211PNG\r\n\032\n\0\0{{ \377' > site/logo.png; echo '{{ 1 + 1 }}' > site/page
pillar: {blob: {data: "aGVs\nbG8K\n"}}
probe: cd /srv && find . ! -type d -printf '%p %y %n %m %u\n' | sort && find . -type f | sort | xargs md5sum
# Salt lists the files of a dry file.recurse in any order.
mask: ['site/(page|logo.png) ']
sls: |
  /srv/new: {file.hardlink: [target: /srv/data]}
  /srv/moved: {file.hardlink: [target: /srv/data]}
  /srv/forced: {file.hardlink: [target: /srv/data, force: true]}
  /srv/precious: {file.hardlink: [target: /srv/data]}
  /srv/a/b: {file.hardlink: [target: /srv/data, makedirs: true]}
  /srv/c/d: {file.hardlink: [target: /srv/data]}
  /srv/dangling: {file.hardlink: [target: /srv/none]}
  /srv/of-folder: {file.hardlink: [target: /srv/folder]}
  /srv/pipes/in: {file.mknod: [ntype: p, user: deploy, mode: '0660']}
  /srv/open-pipe: {file.mknod: [ntype: p]}
  /srv/data: {file.mknod: [ntype: c, major: 1, minor: 3]}
  /dev/null: {file.mknod: [ntype: c, major: 1, minor: 5]}
  /srv/odd: {file.mknod: [ntype: x]}
  /srv/decoded: {file.decode: [encoded_data: aGVsbG8K]}
  /srv/changed: {file.decode: [contents_pillar: 'blob:data', checksum: sha256]}
  /srv/site: {file.recurse: [source: salt://site, template: jinja]}
  /srv/wide: {file.replace: [pattern: a=1, repl: a=2, encoding: utf-32, backup: false, show_changes: false]}
  /srv/current: {file.directory: [backupname: /srv/current.old, force: true]}
