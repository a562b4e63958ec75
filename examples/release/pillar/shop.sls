shop:
  # Where the balancer finds each web host. Put their own addresses here.
  backends:
    web1: 127.0.0.1:8081
    web2: 127.0.0.1:8082
