about: the cmd functions, with their exit codes
steps: []
calls:
  - cmd.run 'echo $0 | wc -l; echo err >&2'
  - cmd.run_all 'echo out; echo err >&2; exit 3'
  - cmd.run 'id -un' runas=deploy
