about: repositories are made, cloned and pinned, and their settings kept
setup: |
  export GIT_AUTHOR_DATE='2020-01-01T00:00Z' GIT_COMMITTER_DATE='2020-01-01T00:00Z'
  git config --system user.name Tester
  git config --system user.email tester@example.com
  git config --system safe.directory '*'
  git init -q -b main /srv/origin && cd /srv/origin
  commit() { echo "$1" > file; git add file; git commit -qm "$1"; }
  commit one; git tag v1; git branch old
  commit two; git checkout -qb next; commit three; git checkout -q main
  git clone -q /srv/origin /srv/moved
  git config a.gone yes; git config --add a.many 1; git config --add a.many 2
  mkdir /srv/full && touch /srv/full/x
sls: |
  /srv/bare.git: git.present
  /srv/work:
    git.present: [bare: false]
  /srv/full: git.present
  cloned:
    git.cloned: [name: /srv/origin, target: /srv/cloned, branch: next]
  moved:
    git.cloned: [name: /srv/origin, target: /srv/moved, branch: old]
  pinned:
    git.detached: [name: /srv/origin, target: /srv/pinned, rev: v1]
  following:
    git.detached: [name: /srv/origin, target: /srv/following, rev: next]
  lost:
    git.detached: [name: /srv/origin, target: /srv/pinned, rev: nothing]
  user.name:
    git.config_set: [value: Deploy Robot, user: deploy, global: true]
  a.list:
    git.config_set: [multivar: [x, z], repo: /srv/origin]
  a.nowhere:
    git.config_set: [value: x]
  a.gone:
    git.config_unset: [repo: /srv/origin]
  a.many:
    git.config_unset: [repo: /srv/origin]
drift: git -C /srv/pinned checkout -q main; git -C /srv/origin config --unset a.list z; rm -r /srv/work
probe: |
  for repo in /srv/*; do echo "$repo $(git -C $repo log -1 --format=%s) $(git -C $repo status -sb)"; done 2>/dev/null
  git -C /srv/origin config --get-regexp '^a\.'; cat /home/deploy/.gitconfig 2>/dev/null; true
differences:
  - {step: first, state: a.gone, field: result, because: &crash Salt removes the key and then crashes, ours: true}
  - {step: first, state: a.gone, field: changes/a.gone, because: *crash, ours: ['yes']}
  - {step: first, state: a.gone, field: comment, because: *crash, ours: Value(s) successfully unset}
