# rsalt-run state.orchestrate orch.release pillar='{version: "2"}'

{% set version = pillar['version'] | string %}

migrate:
  salt.state:
    - tgt: lb1
    - sls: shop.database
    - pillar: {version: {{ version | json }}}

deploy:
  salt.state:
    - tgt: web*
    - sls: shop.web
    - pillar: {version: {{ version | json }}}
    - health: curl -fsS localhost:8080
    - rollback: True
    - before_each:
      - salt.function:
        - name: cmd.run
        - tgt: lb1
        - arg: [shop-backend drain __host__]
    - after_each:
      - salt.function:
        - name: cmd.run
        - tgt: lb1
        - arg: [shop-backend ready __host__]
    - require:
      - salt: migrate
