# Command lines that salt-ssh and rsalt-ssh answer alike: the same stdout and exit code.
# `RSALT_RECORD=1 cargo test --test it drop_in` asks Salt for the answers that salt.json lacks.
#
# The roster has web1, web2 and db1 (root), deploy and fred (by password), all on one host, and
# down (a closed port). $SITE, $PORT and $KEY are filled in. `ours` is where we mean to differ.
ping: {run: web1 test.ping}
glob: {run: "'web*' test.ping --max-procs 1"}
list: {run: "-L web1,db1 -r 'echo $USER' --static"}
list_with_spaces: {run: "-L 'web1 db1' -r true --static"}
pcre: {run: "-E '(db|web)1' -r true --static"}
nodegroup:
  run: -N pair -r true --static
  master: "ssh_list_nodegroups: {pair: 'web2,db1'}"
hosts: {run: -H --roster-file small, files: {small: "a: {host: 127.0.0.1}\nb: {host: 127.0.0.2}"}}

json: {run: web1 test.echo héllo --out json}
json_static: {run: "'web*' test.ping --out=json -s --max-procs 1 --out-indent -1"}
yaml: {run: "web1 test.arg_clean '[1, a]' --output yaml"}
txt: {run: "web1 cmd.run 'echo a; echo b' --out txt"}
raw_out: {run: web1 test.ping --out raw}
pprint: {run: web1 test.ping --out pprint}
colour: {run: web1 test.ping --force-color}
shortened_flag: {run: web1 -r true --force-color --stati}
verbose: {run: web1 -r true -v --jid 20260101000000000001}
out_file: {run: web1 -r 'echo x' --out json --out-file out.txt, shows: out.txt, files: {out.txt: "old\n"}}
out_file_append:
  {run: web1 -r 'echo x' --out-file out.txt --out-file-append, shows: out.txt, files: {out.txt: "old\n"}}

arguments: {run: "web1 test.arg_clean 1 1.5 true 007 '[a, 1]' '{k: v}' 'a: b' x=null y='a b' --out json"}
no_parse_variable: {run: web1 test.arg_clean a=010 b=010 --out json, env: {SALT_NO_PARSE: a}}
after_dashes: {run: "web1 --out json -- test.echo --not-a-flag"}
command_fails: {run: "web1 cmd.run 'echo no; exit 3'"}
command_fails_json: {run: "web1 cmd.run_all 'echo no; exit 3' --out json"}
false_return: {run: web1 test.false}
retcode: {run: web1 test.retcode 12}
no_such_function: {run: web1 test.nope}

raw: {run: "web1 -r 'echo out; echo err >&2' --out json"}
raw_words: {run: web1 -r echo one two}
raw_fails: {run: "web1 -r 'echo out; exit 3' --out json"}
raw_code_passed_on: {run: "web1 -r 'exit 12'"}
raw_json: {run: "web1 -r 'echo {\\\"a\\\": 1}' --out json"}

state: {run: web1 state.apply mixed}
state_terse: {run: web1 state.apply mixed --state-output=terse}
state_quiet_dry: {run: web1 state.apply mixed test=True --state-verbose=False --static}
state_missing: {run: web1 state.apply nowhere}

refused: {run: down test.ping}
refused_json: {run: "-L down -r true --out json --static"}
wrong_password:
  run: fred -r true --roster-file wrong --out raw --out-file /dev/null
  files: {wrong: "fred: {host: 127.0.0.1, port: $PORT, user: fred, passwd: wrong}"}
  ours: {stdout: "", code: 20, because: "Salt asks a question on stdout, and crashes with no terminal"}
password: {run: fred cmd.run whoami}
password_flag:
  run: bare cmd.run whoami --roster-file bare --user fred --passwd foobarbaz
  files: {bare: "bare: {host: 127.0.0.1, port: $PORT}"}
sudo_flag: {run: deploy cmd.run whoami --sudo}
roster_beats_flag: {run: deploy -r whoami --user fred}
ignore_host_keys: {run: web1 test.ping -i, files: {.ssh/known_hosts: ""}}
no_host_keys: {run: web1 test.ping --no-host-keys, files: {.ssh/known_hosts: ""}}
ssh_option: {run: web1 test.ping --ssh-option StrictHostKeyChecking=no, files: {.ssh/known_hosts: ""}}
random_thin_dir: {run: web1 test.ping -W}
user_at_address:
  run: deploy@127.0.0.1 -r whoami --priv $KEY
  master: "ssh_port: '$PORT'"

roster_defaults:
  run: short -r whoami --roster-file short
  master: "roster_defaults: {user: deploy, port: $PORT, priv: $KEY}"
  files: {short: "short: 127.0.0.1"}
jinja_roster:
  run: "'n*' -r whoami --roster-file loop --static"
  files: {loop: "{% for n in [1, 2] %}\nn{{ n }}: {host: 127.0.0.1, port: $PORT, priv: $KEY}\n{% endfor %}"}
master_d:
  run: web1 -r true
  files: {master.d/a.conf: "output: yaml", master.d/b.conf: "output: json", master.d/c.txt: "output: raw"}
saltfile:
  run: other -r whoami --out raw
  files:
    Saltfile: "salt-ssh: {roster_file: other, ssh_user: deploy, ssh_priv: $KEY, output: json}"
    other: "other: {host: 127.0.0.1, port: $PORT}"
saltfile_variable: {run: web1 -r true, env: {SALT_SALTFILE: flags}, files: {flags: "salt-ssh: {output: json}"}}
dir_roster:
  run: "'one*' -r whoami --roster dir"
  master: "roster_dir: $SITE/roster.d"
  files: {roster.d/one: "{host: 127.0.0.1, port: $PORT, priv: $KEY, user: deploy}", roster.d/two: "host: 127.0.0.1"}
scan_roster: {run: 127.0.0.1 -r whoami --roster scan --scan-ports $PORT --scan-timeout 2 --priv $KEY}
roster_grains:
  run: g grains.get role --roster-file g
  files: {g: "g: {host: 127.0.0.1, port: $PORT, priv: $KEY, grains: {role: db}}"}
pre_flight:
  run: p cmd.run 'cat /tmp/flown' --roster-file p --pre-flight
  files:
    p: "p: {host: 127.0.0.1, port: $PORT, priv: $KEY, ssh_pre_flight: $SITE/fly.sh, ssh_pre_flight_args: one two}"
    fly.sh: "echo $2 > /tmp/flown"
flags_without_meaning:
  run: >-
    web1 test.ping --refresh --extra-filerefs salt://mixed.sls --python2-bin python2 --python3-bin python3
    --hard-crash --identities-only --disable-keepalive --keepalive-interval 5 --keepalive-count-max 2

no_match: {run: "'none*' test.ping", ours: {code: 2, because: a job that ran nowhere is not a success}}
two_target_kinds: {run: -L -E web1 test.ping}
unknown_flag: {run: web1 test.ping --nope}
