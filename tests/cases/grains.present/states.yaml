about: grains are set, changed and removed, and later states see them at once
steps: [first]
sls: |
  {% for id, function, args in [
      ('new', 'present', {'name': 'role', 'value': 'web'}),
      ('same', 'present', {'name': 'role', 'value': 'web'}),
      ('other', 'present', {'name': 'role', 'value': 'db'}),
      ('refused', 'present', {'name': 'role', 'value': ['db']}),
      ('forced', 'present', {'name': 'role', 'value': ['db'], 'force': true}),
      ('nested', 'present', {'name': 'web,port', 'value': 80, 'delimiter': ','}),
      ('sibling', 'present', {'name': 'web:user', 'value': 'www'}),
      ('there', 'exists', {'name': 'web:port'}),
      ('not-there', 'exists', {'name': 'web:host'}),
      ('add', 'append', {'name': 'role', 'value': 'cache'}),
      ('add-again', 'append', {'name': 'role', 'value': 'cache'}),
      ('add-to-nothing', 'append', {'name': 'nothing', 'value': 1}),
      ('scalar', 'present', {'name': 'rack', 'value': 1}),
      ('add-to-scalar', 'append', {'name': 'rack', 'value': 2}),
      ('convert', 'append', {'name': 'rack', 'value': 2, 'convert': true}),
      ('list-new', 'list_present', {'name': 'tags', 'value': 'a'}),
      ('list-more', 'list_present', {'name': 'tags', 'value': ['a', 'b', 'c']}),
      ('list-same', 'list_present', {'name': 'tags', 'value': 'b'}),
      ('list-less', 'list_absent', {'name': 'tags', 'value': ['b', 'z']}),
      ('list-none', 'list_absent', {'name': 'nothing', 'value': 'b'}),
      ('to-none', 'absent', {'name': 'web:user'}),
      ('remove', 'absent', {'name': 'web:user', 'destructive': true}),
      ('remove-list', 'absent', {'name': 'rack', 'destructive': true}),
      ('remove-nothing', 'absent', {'name': 'nothing'})] %}
  {{ id }}:
    grains.{{ function }}:
      {%- for key, value in args | dictsort %}
      - {{ key }}: {{ value | json }}
      {%- endfor %}
  {% endfor %}

  {% for function, args in [
      ('setval', ['a', 1]), ('setvals', [{'grains': {'b': [1], 'c': {'d': 2}}}]), ('append', ['b', 2]),
      ('append', ['a', 2]), ('remove', ['b', 1]), ('remove', ['b', 9]), ('set', ['c:e', 3]),
      ('delval', ['a']), ('delkey', ['c:d']), ('item', ['a', 'b', 'c', 'role', 'web', 'tags'])] %}
  function {{ loop.index }}:
    module.run:
      - grains.{{ function }}: {{ args | json }}
  {% endfor %}
