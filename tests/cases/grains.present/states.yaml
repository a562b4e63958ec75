about: grains are set, changed and removed, and later states see them at once
steps: [first]
# Salt's reports share their lists with the grains, so no list or dictionary is changed twice.
roster:
  grains: {roles: [db], app: {port: 80}, db: {user: www}, labels: [a], names: [a, b], e: [1], f: [1, 2], g: {d: 2}, h: {d: 2}}
sls: |
  {% for id, function, args in [
      ('new', 'present', {'name': 'role', 'value': 'web'}),
      ('same', 'present', {'name': 'role', 'value': 'web'}),
      ('other', 'present', {'name': 'role', 'value': 'db'}),
      ('refused', 'present', {'name': 'role', 'value': ['db']}),
      ('forced', 'present', {'name': 'role', 'value': ['db'], 'force': true}),
      ('nested', 'present', {'name': 'web,port', 'value': 80, 'delimiter': ','}),
      ('sibling', 'present', {'name': 'app:user', 'value': 'www'}),
      ('there', 'exists', {'name': 'web:port'}),
      ('not-there', 'exists', {'name': 'web:host'}),
      ('add', 'append', {'name': 'roles', 'value': 'cache'}),
      ('add-again', 'append', {'name': 'roles', 'value': 'cache'}),
      ('add-to-nothing', 'append', {'name': 'nothing', 'value': 1}),
      ('scalar', 'present', {'name': 'rack', 'value': 1}),
      ('add-to-scalar', 'append', {'name': 'rack', 'value': 2}),
      ('convert', 'append', {'name': 'rack', 'value': 2, 'convert': true}),
      ('list-new', 'list_present', {'name': 'tags', 'value': 'a'}),
      ('list-more', 'list_present', {'name': 'labels', 'value': ['a', 'b', 'c']}),
      ('list-same', 'list_present', {'name': 'labels', 'value': 'b'}),
      ('list-less', 'list_absent', {'name': 'names', 'value': ['b', 'z']}),
      ('list-none', 'list_absent', {'name': 'nothing', 'value': 'b'}),
      ('to-none', 'absent', {'name': 'db:user'}),
      ('remove', 'absent', {'name': 'db:user', 'destructive': true}),
      ('remove-list', 'absent', {'name': 'rack', 'destructive': true}),
      ('remove-nothing', 'absent', {'name': 'nothing'})] %}
  {{ id }}:
    grains.{{ function }}:
      {%- for key, value in args | dictsort %}
      - {{ key }}: {{ value | json }}
      {%- endfor %}
  {% endfor %}

  {% for function, args in [
      ('setval', ['a', 1]), ('setvals', [{'grains': {'b': [1], 'c': {'d': 2}}}]), ('append', ['e', 2]),
      ('append', ['a', 2]), ('remove', ['f', 1]), ('remove', ['b', 9]), ('set', ['g:e', {'val': 3}]),
      ('delval', ['a']), ('delkey', ['h:d']), ('item', ['a', 'b', 'c', 'db', 'names', 'roles'])] %}
  function {{ loop.index }}:
    module.run:
      - grains.{{ function }}: {{ args | json }}
  {% endfor %}
