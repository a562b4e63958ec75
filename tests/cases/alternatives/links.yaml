about: alternatives are registered, chosen, given back to automatic mode and removed
salt: 3006
setup: |
  for name in one two three; do
    update-alternatives --install /usr/local/bin/$name $name /bin/true 10
    update-alternatives --install /usr/local/bin/$name $name /bin/false 5
  done
  update-alternatives --set two /bin/false
sls: |
  tool:
    alternatives.install: [link: /usr/local/bin/tool, path: /bin/cat, priority: 30]
  one:
    alternatives.set: [path: /bin/false]
  two: alternatives.auto
  three:
    alternatives.remove: [path: /bin/true]
  unregistered:
    alternatives.set: [name: one, path: /bin/ls]
drift: update-alternatives --auto one
probe: update-alternatives --get-selections | grep -E '^(one|two|three|tool) '
