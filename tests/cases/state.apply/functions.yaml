about: the ways to choose and to show states
steps: []
pillar: {word: plain, kept: kept}
files:
  top.sls: "base: {'*': [web, db]}"
  other.sls: "base: {'*': [db]}"
  web.sls: |
    web:
      test.show_notification:
        - text: {{ pillar.word }} {{ pillar.kept }} {{ opts.test | default(false, true) }}
    cache: test.succeed_with_changes
  db.sls: 'db: test.nop'
  empty.sls: ''
calls:
  - state.apply
  - "state.sls web,db exclude=db pillar='{word: given}' test=True"
  - state.top other.sls
  - state.sls_id cache web
  - state.single test.succeed_with_changes name=one comment=Done
  - state.apply empty
  - state.apply missing
  - state.show_top
  - state.show_sls web
  - state.show_lowstate
