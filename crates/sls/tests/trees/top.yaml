# Each case asks what the top files assign to web1.

matchers:
  opts: {nodegroups: {webs: "web* and G@os:Debian"}}
  pillar_files:
    top.sls: "base: {'*': [p]}"
    p.sls: "role: front"
  files:
    top.sls: |
      base:
        '*': [all]
        'db*': [never]
        'web? and not L@web2,web3': [compound]
        'os:Deb*': [{match: grain}, grain]
        'os:D.b': [{match: grain_pcre}, grain_pcre]
        'web\d$': [{match: pcre}, pcre]
        'web1,web2': [{match: list}, list]
        'role:front': [{match: pillar}, pillar]
        '10.0.0.0/8': [{match: ipcidr}, ipcidr]
        webs: [{match: nodegroup}, nodegroup]
        web1: single
        'w*': [{dev: elsewhere}, {match: glob, subfilter: {'*1': [sub], '*2': [never]}}]
    dev:x.sls: ""

includes:
  files:
    top.sls: "include: [tops.*]\nbase: {'*': [a], web1: [b]}"
    tops/more.sls: "base: {web1: [c], 'w*': [{{ grains.os }}]}"

merge: &three
  files:
    top.sls: "{base: {'*': [b]}, dev: {'*': [from_base]}, qa: {'*': [qa_from_base]}}"
    dev:top.sls: "{base: {'*': [from_dev]}, dev: {'*': [d], web1: [e]}, prod: {'*': [stray]}}"
    prod:top.sls: "prod: {'*': [p]}"
    qa:x.sls: ""

same:
  <<: *three
  opts: {top_file_merging_strategy: same}

merge_all:
  <<: *three
  opts: {top_file_merging_strategy: merge_all, env_order: [prod, dev, base]}

one environment:
  <<: *three
  opts: {saltenv: dev}

the top file of one environment:
  <<: *three
  opts: {state_top_saltenv: base}

another name:
  opts: {state_top: other.sls}
  files:
    top.sls: "base: {'*': [never]}"
    other.sls: "base: {'*': [other]}"
