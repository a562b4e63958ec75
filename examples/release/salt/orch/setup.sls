# Once, before the first release: rsalt-run state.orchestrate orch.setup

balancer:
  salt.state:
    - tgt: lb1
    - sls: shop.balancer
