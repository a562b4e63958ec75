# Each case compiles the pillar of web1.

later files win, and dicts merge: &two
  pillar_files:
    top.sls: |
      base:
        'os:Debian': [{match: grain}, {order: 2}, b]
        '*': [a, 'more.*']
        web1: [{ignore_missing: true}, gone]
        db1: [never]
    a.sls: "{app: {port: 80, hosts: [a], a: 1}, id: {{ grains.id }}}"
    b.sls: "app: {port: 81, hosts: [b, a]}"
    more/one.sls: "where: {{ [sls, tpldir, saltenv, pillar] }}"

merged lists:
  <<: *two
  opts: {pillar_merge_lists: true}

overwrite:
  <<: *two
  opts: {pillar_source_merging_strategy: overwrite}

overrides:
  <<: *two
  overrides: {app: {port: 1, new: true}}

includes: &includes
  pillar_files:
    top.sls: "base: {'*': [app]}"
    app/init.sls: |
      include:
        - .near
        - shared
        - users:
            defaults: {shell: zsh}
            key: "site:users"
      port: own
    app/near.sls: "{include: [app], port: near, near: 1}"
    shared.sls: "{% from 'lib.jinja' import n %}{port: shared, shared: {{ n }}}"
    lib.jinja: "{% set n = 2 %}"
    users.sls: "fred: {{ shell }}"

includes that override:
  <<: *includes
  opts: {pillar_includes_override_sls: true}

all environments: &environments
  pillar_files:
    top.sls: "{base: {'*': [a]}}"
    a.sls: "{from: base, base: 1}"
    dev:top.sls: "dev: {'*': [a]}"
    dev:a.sls: "{from: {{ saltenv }}}"

one environment:
  <<: *environments
  opts: {pillarenv: dev}

environments in another order:
  <<: *environments
  opts: {env_order: [dev, base]}

no merging:
  <<: *environments
  opts: {pillar_source_merging_strategy: none}
