about: clones follow a branch, a tag or a commit, and local work is kept unless forced
setup: |
  export GIT_AUTHOR_DATE='2020-01-01T00:00Z' GIT_COMMITTER_DATE='2020-01-01T00:00Z'
  git config --system user.name Tester
  git config --system user.email tester@example.com
  git config --system safe.directory '*'
  git init -q -b main /srv/origin && cd /srv/origin
  commit() { echo "$1" > file; git add file; git commit -qm "$1"; }
  commit one; git tag v1; git branch old
  commit two; git checkout -qb next; commit three; git checkout -q main
  for name in behind dirty forced switched ahead; do git clone -q /srv/origin /srv/$name; done
  git -C /srv/behind reset -q --hard v1
  echo edit | tee /srv/dirty/file > /srv/forced/file
  git -C /srv/ahead commit -q --allow-empty -m local
  mkdir /srv/full /srv/cleared && touch /srv/full/x /srv/cleared/x
sls: |
  {% for target, more in {
    'plain': '', 'branch': 'rev: next, branch: next', 'tag': 'rev: v1', 'behind': 'rev: main', 'dirty': '',
    'forced': 'force_reset: true', 'switched': 'rev: next, branch: next', 'ahead': 'rev: main', 'full': '',
    'cleared': 'force_clone: true', 'missing': 'rev: nothing', 'mirror': 'mirror: true',
  }.items() %}
  {{ target }}:
    git.latest: [name: /srv/origin, target: /srv/{{ target }}, {{ more }}]
  {% endfor %}
  shallow:
    git.latest: [name: 'file:///srv/origin', target: /home/deploy/app, user: deploy, rev: main, depth: 1]
drift: |
  export GIT_AUTHOR_DATE='2020-01-02T00:00Z' GIT_COMMITTER_DATE='2020-01-02T00:00Z'
  cd /srv/origin && echo four > file && git commit -qam four
probe: |
  for repo in /srv/* /home/deploy/app; do
    echo "$repo $(stat -c %U $repo) $(git -C $repo log -1 --format=%s) $(git -C $repo status -sb)"
  done 2>/dev/null
differences:
  - step: dry
    state: switched
    field: comment
    because: Salt says twice that the tracking branch would be set
    ours: "New branch 'next' would be checked out, with origin/next (04f15dd) as a starting point. Tracking branch would be set to origin/next."
  - step: second
    state: mirror
    field: comment
    because: Salt tells of a fetch that brought nothing
    ours: Repository /srv/mirror is up-to-date
  - {step: second, state: shallow, field: comment, because: Salt tells of a fetch that brought nothing, ours: Repository /home/deploy/app is up-to-date}
  - step: second
    state: shallow
    field: changes
    because: Salt fetches a tag that the shallow clone left out
    ours: {}
