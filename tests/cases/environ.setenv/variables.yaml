about: later commands of the run get the variables
steps: [first]
sls: |
  COLOUR: {environ.setenv: [value: blue]}
  again: {environ.setenv: [name: COLOUR, value: blue]}
  several: {environ.setenv: [value: {SIZE: large, SHAPE: round, TASTE: sweet}]}
  emptied: {environ.setenv: [name: SHAPE, value: false]}
  removed: {environ.setenv: [name: TASTE, value: false, false_unsets: true]}
  number: {environ.setenv: [value: 7]}
  shown: {cmd.run: [name: 'echo $COLOUR $SIZE ${SHAPE-unset} ${TASTE-unset}']}
  read:
    module.run:
      - environ.get: [COLOUR]
      - environ.has_value: [SIZE, value: large]
      - environ.item: [[SIZE, TASTE]]
