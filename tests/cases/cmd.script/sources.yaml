about: scripts from the tree or the host, with arguments and templates
steps: [dry, first]
setup: printf '#!/bin/sh\necho local\n' > /srv/local.sh
pillar: {word: pillar-word}
probe: ls -A /srv /tmp | grep __salt || true
files:
  args.sh: |
    #!/bin/sh
    printf '[%s]' "$@" "$(id -un)" "$PWD"
  template.sh: |
    #!/bin/sh
    echo {{ pillar.word }} {{ first }} {{ second }}
  bare.sh: echo no first line
  fails.sh: |
    #!/bin/sh
    exit 7
sls: |
  salt://args.sh: cmd.script
  with-arguments:
    cmd.script:
      - source: salt://args.sh
      - args: one 'two words' $HOME
      - runas: deploy
      - cwd: /srv
  arguments-in-name:
    cmd.script:
      - name: args.sh a b
      - source: salt://args.sh
  templated:
    cmd.script:
      - source: salt://template.sh
      - template: jinja
      - defaults: {first: 1, second: 2}
      - context: {second: two}
  salt://bare.sh: cmd.script
  salt://fails.sh: cmd.script
  salt://missing.sh: cmd.script
  /srv/local.sh: cmd.script
  idle:
    cmd.wait_script:
      - source: salt://fails.sh
  woken:
    cmd.wait_script:
      - source: salt://args.sh
      - watch: [templated]
calls:
  - cmd.script salt://args.sh 'a b'
