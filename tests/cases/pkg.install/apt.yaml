about: the execution functions, on apt
layers: [apt-repo]
setup: cd /srv/apt/pool/stable && dpkg -i alpha_1.0* bravo_2.0* charlie_1.0* delta_1.0* india_1.0*
steps: [first]
sls: |
  {% for function, arguments in [
    ('pkg.version', ['alpha']),
    ('pkg.version', ['alpha', 'papa']),
    ('pkg.version', ['brav*']),
    ('pkg.latest_version', ['alpha']),
    ('pkg.latest_version', ['bravo', 'papa', {'refresh': false}]),
    ('pkg.upgrade_available', ['alpha']),
    ('pkg.list_upgrades', [{'refresh': false}]),
    ('pkg.list_repo_pkgs', ['alpha', 'epochal']),
    ('pkg.version_cmp', ['1.0~rc1', '1.0']),
    ('pkg.normalize_name', ['alpha:all']),
    ('pkg.owner', ['/etc/alpha.conf']),
    ('pkg.file_list', ['alpha']),
    ('pkg.file_dict', ['alpha']),
    ('pkg.install', [{'pkgs': ['needy', 'echo']}]),
    ('pkg.install', [{'name': 'foxtrot'}, {'version': '1.0-1'}]),
    ('pkg.hold', [{'name': 'delta'}]),
    ('pkg.get_selections', [{'pattern': 'delta'}]),
    ('pkg.upgrade', []),
    ('pkg.unhold', [{'name': 'delta'}]),
    ('pkg.remove', [{'name': 'needy'}]),
    ('pkg.autoremove', [{'list_only': true}]),
    ('pkg.autoremove', []),
    ('pkg.purge', [{'pkgs': ['needy', 'echo']}]),
    ('pkg.list_repos', []),
  ] %}
  {{ loop.index }} {{ function }}:
    module.run:
      - {{ function }}: {{ arguments | json }}
  {% endfor %}
calls:
  - pkg.install golf
  - pkg.refresh_db
