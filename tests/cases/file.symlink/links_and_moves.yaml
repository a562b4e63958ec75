about: links are made and repointed; files are copied, moved and tidied
setup: |
  cd /srv
  mkdir -p v1 v2 folder into tree/sub logs spool
  echo data | tee file forced saved original taken moving second tree/sub/f logs/old.log logs/new.log logs/old.txt >/dev/null
  chmod 640 original && ln -s v1 old && ln -s v1 owned && ln -s sub tree/link
  touch -d '40 days ago' logs/old.*
  head -c 2048 /dev/zero | tr '\0' x > spool/big && touch spool/small
sls: |
  /srv/new: {file.symlink: [target: /srv/v1]}
  /srv/old: {file.symlink: [target: v2]}
  /srv/owned: {file.symlink: [target: v1, user: deploy]}
  /srv/a/b/link: {file.symlink: [target: /nowhere, makedirs: true, user: deploy, group: users, mode: 750]}
  /srv/forced: {file.symlink: [target: v1, force: true]}
  /srv/saved: {file.symlink: [target: v1, force: true, backupname: saved.old]}
  /srv/copy: {file.copy: [source: /srv/original]}
  /srv/c/copy: {file.copy: [source: /srv/original, makedirs: true, user: deploy, mode: 600]}
  /srv/into: {file.copy: [source: /srv/original, subdir: true]}
  /srv/tree2: {file.copy: [source: /srv/tree, user: deploy]}
  /srv/taken: {file.copy: [source: /srv/original, force: true]}
  /srv/d/moved: {file.rename: [source: /srv/moving, makedirs: true]}
  /srv/original: {file.rename: [source: /srv/second]}
  /srv/logs: {file.tidied: [age: 30, age_size_only: age, time_comparison: mtime, matches: ['.*\.log']]}
  /srv/spool: {file.tidied: [size: 1K, age_size_only: size]}

  /srv/file: {file.symlink: [target: v1]}
  /srv/folder: {file.symlink: [target: v1]}
  /srv/no/link: {file.symlink: [target: v1]}
  /srv/no-user: {file.symlink: [target: v1, user: ghost]}
  /srv/no-source: {file.copy: [source: /srv/none]}
  /srv/no/copy: {file.copy: [source: /srv/original]}
  /srv/no/moved: {file.rename: [source: /srv/second]}
  /srv/no/logs: file.tidied
drift: |
  cd /srv
  ln -sfn v2 new && chown -h root owned && rm copy d/moved && echo again > moving
  touch -d '31 days ago' logs/new.log
probe: |
  cd /srv
  find . -mindepth 1 -printf "%p %y %m %u:%g %l\n" | sort
  find . -type f | sort | xargs -r grep -a "" /dev/null | cat -v
