about: files and folders are copied from the tree
steps: []
pillar: {word: hello}
probe: cd /srv && find . -type f | sort | xargs -r grep -H ''
files:
  app/a.txt: "a {{ pillar.word }}\n"
  app/deep/b.txt: "b\n"
calls:
  - cp.get_file salt://app/a.txt /srv/new/a.txt makedirs=True
  - cp.get_file salt://missing /srv/missing
  - cp.get_dir salt://app /srv
  - cp.get_template salt://app/a.txt /srv/rendered
  - cp.get_file_str salt://app/deep/b.txt
  - cp.hash_file salt://app/a.txt
differences:
  - step: call 5
    field: return
    because: Salt looks for its copy on the wrong machine, and returns False
    ours: "b\n"
