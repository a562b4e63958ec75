about: patches of a file and of a tree apply once, and one that does not fit changes nothing
setup: |
  mkdir -p /srv/tree/sub && cd /srv
  printf 'one\ntwo\nthree\n' | tee single templated tree/a 'tree/sub/b c' > /dev/null
  echo old > tree/gone
probe: cd /srv && grep -r . . | sort
mask: ['/tmp/[\w./]+']
files:
  single.patch: |
    --- single
    +++ single
    @@ -1,3 +1,3 @@
     one
    -two
    +{{ word }}
     three
  tree.patch: "--- old/a\n+++ new/a\n@@ -1,3 +1,3 @@\n one\n-two\n+2\n three\n--- old/sub/b c\t\n+++ new/sub/b c\t\n@@ -1,3 +1,3 @@\n one\n-two\n+II\n three\n"
  junk.patch: no patch at all
sls: |
  /srv/single: {file.patch: [source: salt://single.patch]}
  /srv/templated: {file.patch: [source: salt://single.patch, template: jinja, context: {word: deux}]}
  /srv/tree: {file.patch: [source: salt://tree.patch, options: -p1]}
  /srv/none: {file.patch: [source: salt://single.patch]}
  junk: {file.patch: [name: /srv/single, source: salt://junk.patch]}
  forbidden: {file.patch: [name: /srv/single, source: salt://single.patch, options: -o /srv/x]}
