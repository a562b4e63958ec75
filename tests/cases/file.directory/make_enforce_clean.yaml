about: directories are made, enforced and cleaned; paths are removed, touched and tested
setup: |
  cd /srv
  mkdir -p loose tree/sub files/sub quiet shallow/a/b inner cleaned/keep gone/deep v1 dirs/sub
  touch tree/sub/f files/f quiet/f shallow/a/b/f inner/f cleaned/stray cleaned/x.log cleaned/keep/f
  touch file forced moved gone/deep/f gone.txt v1/app stamped dirs/f
  ln -s v1 current && ln -s v1 linked && ln -s nowhere dangling
sls: |
  /srv/new: file.directory
  /srv/a/b/: {file.directory: [makedirs: true, user: deploy, group: users, mode: 2750]}
  /srv/loose: {file.directory: [mode: 700, user: deploy]}
  /srv/tree: {file.directory: [user: deploy, dir_mode: 750, file_mode: 640, recurse: [user, mode]]}
  /srv/files: {file.directory: [group: users, recurse: [group, ignore_dirs]]}
  /srv/dirs: {file.directory: [mode: 700, recurse: [mode, ignore_files]]}
  /srv/quiet: {file.directory: [user: deploy, recurse: [user, silent]]}
  /srv/shallow: {file.directory: [user: deploy, recurse: [user], max_depth: 1]}
  /srv/inner: {file.directory: [user: deploy, recurse: [user], children_only: true]}
  /srv/linked: file.directory
  /srv/forced: {file.directory: [force: true]}
  /srv/moved: {file.directory: [backupname: /srv/moved.old]}
  /srv/cleaned/keep/f: {file.managed: [replace: false]}
  /srv/cleaned: {file.directory: [clean: true, exclude_pat: '*.log', require: [file: /srv/cleaned/keep/f]]}
  /srv/gone: file.absent
  /srv/gone.txt: file.absent
  /srv/current: file.absent
  /srv/dangling: file.absent
  /srv/never: file.absent
  /srv/v1: file.exists
  /srv/v2: file.missing
  /srv/t/touched: {file.touch: [makedirs: true]}

  /srv/file: file.directory
  /srv/no/parent: file.directory
  /srv/no-user: {file.directory: [user: ghost]}
  /srv/v3: file.exists
  /srv/v1/app: file.missing
  /srv/no/file: file.touch
  relative: file.absent
drift: |
  cd /srv
  chmod 777 loose tree/sub/f && mkdir gone && rm t/touched && touch cleaned/again
probe: |
  cd /srv
  find . -mindepth 1 -printf "%p %y %m %u:%g %l\n" | sort
  find . -type f | sort | xargs -r grep -a "" /dev/null | cat -v
differences:
  - step: first
    state: /srv/no/parent
    field: changes
    because: Salt reports a directory that it did not make
    ours: {}
  - step: second
    state: /srv/no/parent
    field: changes
    because: Salt reports a directory that it did not make
    ours: {}
  - step: drifted
    state: /srv/no/parent
    field: changes
    because: Salt reports a directory that it did not make
    ours: {}
