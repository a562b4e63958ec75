about: a command's user, place, environment, input and measure of success
steps: [dry, first]
setup: |
  echo 'export FROM_PROFILE=yes' >> /home/deploy/.profile
  groupadd extra && usermod -aG extra deploy
sls: |
  plain:
    cmd.run:
      - name: echo out; echo err >&2; pwd
  fails:
    cmd.run:
      - name: exit 3
  killed:
    cmd.run:
      - name: kill -9 $$
  as-user:
    cmd.run:
      - name: id; pwd; echo $HOME $USER $LOGNAME $FROM_PROFILE $PATH
      - runas: deploy
  unknown-user:
    cmd.run:
      - name: id
      - runas: nobody-here
  in-folder:
    cmd.run:
      - name: pwd
      - cwd: /srv
  no-folder:
    cmd.run:
      - name: pwd
      - cwd: /missing
  env-list:
    cmd.run:
      - name: echo $A $B $C $LC_CTYPE
      - env: [A: 1, B: two words, C: true]
  env-invalid:
    cmd.run:
      - name: 'true'
      - env: 7
  path:
    cmd.run:
      - name: echo ${PATH%%:*}
      - prepend_path: /opt/bin
  other-shell:
    cmd.run:
      - name: echo $0
      - shell: /bin/dash
  no-shell:
    cmd.run:
      - name: 'true'
      - shell: /bin/missing
  input:
    cmd.run:
      - name: cat
      - stdin: 'one\ntwo'
  mask:
    cmd.run:
      - name: umask
      - umask: 027
  slow:
    cmd.run:
      - name: exec sleep 30
      - timeout: 1
  slow-but-fine:
    cmd.run:
      - name: exec sleep 31
      - timeout: 1
      - ignore_timeout: true
  good-code:
    cmd.run:
      - name: exit 4
      - success_retcodes: [4]
  good-words:
    cmd.run:
      - name: echo exists already; exit 1
      - success_stdout: [already]
  hidden:
    cmd.run:
      - name: echo secret
      - hide_output: true
  background:
    cmd.run:
      - name: 'true'
      - bg: true
  not-utf8:
    cmd.run:
      - name: printf 'a\377b'
  several:
    cmd.run:
      - names: [echo 1, echo 2]
  idle:
    cmd.wait:
      - name: echo idle
  woken:
    cmd.wait:
      - name: echo woken
      - watch: [plain]
