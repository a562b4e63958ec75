# SQLite on the balancer keeps the example to three hosts.

sqlite3: pkg.installed

{% set migrations = [
  'CREATE TABLE orders (id INTEGER PRIMARY KEY)',
  'ALTER TABLE orders ADD COLUMN coupon TEXT',
] %}

{% for statement in migrations[:pillar['version'] | int] %}
migration-{{ loop.index }}:
  cmd.run:
    - name: sqlite3 -bail /srv/shop.db 'BEGIN; {{ statement }}; PRAGMA user_version = {{ loop.index }}; COMMIT'
    - unless: test "$(sqlite3 /srv/shop.db 'PRAGMA user_version')" -ge {{ loop.index }}
    - failhard: True
{% endfor %}
