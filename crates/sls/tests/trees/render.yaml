# Each case renders the SLS `main`, unless it names a `template`.

paths of a file and of a folder:
  files:
    main.sls: "include: [a.b.c, a.b]\n{% include 'show.jinja' %}"
    a/b/c.sls: "{% include 'show.jinja' %}"
    a/b/init.sls: "{% include 'show.jinja' %}"
    show.jinja: |
      {{ sls }}:
        test.nop:
          - paths: {{ [slspath, slsdotpath, slscolonpath, sls_path, tpldir, tpldot, tplfile, saltenv] }}

an import sees its own tpldir, unless it has the context:
  files:
    main.sls: |
      {% from 'lib/x/where.jinja' import where as alone %}
      {% from 'lib/y/where.jinja' import where as joined with context %}
      a: {test.nop: [{where: {{ [alone, joined, tpldir] }}}]}
    lib/x/where.jinja: "{% from './near.jinja' import near %}{% set where = [tpldir, tplfile, tpldot, near, grains.os] %}"
    lib/x/near.jinja: "{% set near = [tpldir, tplfile] %}"
    lib/y/where.jinja: "{% set where = [tpldir, tplfile] %}"

relative imports:
  files:
    main.sls: "include: [app.part]"
    app/part/init.sls: |
      {% from '../map.jinja' import port %}
      {% import_yaml './own.yaml' as own %}
      a: {test.nop: [{port: {{ port }}}, {own: {{ own }}}]}
    app/map.jinja: "{% set port = 80 %}"
    app/part/own.yaml: "os: {{ grains['os'] }}"

import and load tags:
  files:
    main.sls: |
      {% import_yaml 'd.yaml' as y %}{% import_json 'd.json' as j %}{% import_text 'd.txt' as t %}
      {% load_yaml as inline %}
      sum: {{ y.n + j.n }}
      {% endload %}
      {% load_json as list %}[1, "{{ sls }}"]{% endload %}
      {% load_text as text %} x {% endload %}
      {% profile as 'part' %}{% set seen = true %}{% endprofile %}
      {% do y.update(inline) %}
      a: {test.nop: [{all: {{ [y, t, list, text, seen] | json }}}]}
    d.yaml: "n: {{ 1 + 1 }}\nmode: 0644\n"
    d.json: '{"n": 3}'
    d.txt: "two\nlines\n"

the salt variable:
  pillar_files:
    top.sls: "base: {'*': [p]}"
    p.sls: "app: {port: 80}"
  files:
    main.sls: |
      {% set get = salt['pillar.get'] %}
      a:
        test.nop:
          - calls: {{ [get('app:port'), salt.pillar.get('no', 1), salt.grains.get('os')] }}
          - known: {{ ['pillar.get' in salt, 'no.such' in salt, salt['no.such'] is defined] }}

a printed dict keeps its line ends:
  template: t.jinja
  files:
    t.jinja: |
      {{ {'a': 'x\ny', 'b': ['x\ny', {'c': '\t"é".'}], 'n': none, 1: 1.0} }}
      {{ ['x\ny', (1, {'k': 'v\r'})] }} {{ odict([('z', 1), ('a', 2)]) }}

an ordered dict is written in its order:
  template: t.jinja
  files:
    t.jinja: "{{ odict([('z', 1), ('a', 2)]) | yaml }} {{ {'z': 1, 'a': 2} | yaml }}"

the last line end stays:
  template: t.jinja
  files:
    t.jinja: "{% include 'part' %}{% if true %}\r\nx\r\n{% endif %}\r\n"
    part: "part\n"

the options line:
  template: t.jinja
  files:
    t.jinja: |
      #jinja2: {"variable_start_string": "[[", "variable_end_string": "]]", "trim_blocks": true}

      {% if true %}
      [[ 1 + 1 ]] {{ x }}
      {% endif %}

an options line that is no JSON is text:
  template: t.jinja
  files:
    t.jinja: "#jinja2: trim_blocks: True\n{% if true %}\nx{% endif %}"

jinja_sls_env is for SLS files:
  opts:
    jinja_env: {variable_start_string: "<<"}
    jinja_sls_env: {line_statement_prefix: "%", line_comment_prefix: "##"}
  files:
    main.sls: |
      % for n in [1, 2]
      s{{ n }}: test.nop ## {{ gone }}
      % endfor

jinja_env is for other templates:
  template: t.jinja
  opts:
    jinja_env: {lstrip_blocks: true, trim_blocks: true}
    allow_undefined: true
  files:
    t.jinja: "  {% if true %}\nx{{ missing }}\n  {% endif %}\n"
