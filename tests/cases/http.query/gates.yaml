about: gates on a web server and on a function, which pass, fail and wait
steps: [dry, first]
setup: |
  mkdir -p /srv/www/cgi-bin /srv/www/folder && cd /srv/www
  echo 'all is well' > health
  echo '{"ready": true}' > state.json
  echo index > folder/index.html
  cat > cgi-bin/echo <<'END'
  #!/bin/sh
  printf 'Content-Type: text/plain\r\n\r\n'
  echo "$REQUEST_METHOD $QUERY_STRING $CONTENT_TYPE $HTTP_X_TOKEN $(head -c "${CONTENT_LENGTH:-0}")"
  END
  cat > cgi-bin/late <<'END'
  #!/bin/sh
  printf 'Content-Type: text/plain\r\n\r\n'
  echo . >> /srv/tries; echo "try $(wc -l < /srv/tries)"
  END
  chmod +x cgi-bin/*
  echo '/state.json:amy:s e/cret' > /srv/httpd.conf
  busybox httpd -p 127.0.0.1:8080 -h /srv/www -c /srv/httpd.conf </dev/null >/dev/null 2>&1
sls: |
  {% set site = 'http://127.0.0.1:8080' %}
  text: {http.query: [name: '{{ site }}/health', match: is well, status: 200]}
  pattern: {http.query: [name: '{{ site }}/health', match: '^a.l', match_type: pcre]}
  wrong-text: {http.query: [name: '{{ site }}/health', match: broken, status: 200]}
  redirected: {http.query: [name: '{{ site }}/folder', match: index]}
  listed: {http.query: [name: '{{ site }}/none', status: [200, 404], status_type: list]}
  not-listed: {http.query: [name: '{{ site }}/none', status: [200, 201], status_type: list]}
  class: {http.query: [name: '{{ site }}/health', status: '^2', status_type: pcre]}
  error-page: {http.query: [name: '{{ site }}/none', match: Not Found, raise_error: false]}
  down: {http.query: [name: 'http://127.0.0.1:8081/', status: 200]}
  no-wish: {http.query: [name: '{{ site }}/health']}
  post:
    http.query:
      - name: {{ site }}/cgi-bin/echo
      - method: POST
      - params: {q: a b&c}
      - data: {key: x/y}
      - header_dict: {X-Token: t0}
      - match: POST q=a+b%26c application/x-www-form-urlencoded t0 key=x%2Fy
  {% if not opts.test %}
  late:
    http.wait_for_successful_query: [name: '{{ site }}/cgi-bin/late', match: try 3, request_interval: 0.1]
  never:
    http.wait_for_successful_query: [name: '{{ site }}/none', status: 200, wait_for: 0.3, request_interval: 0.1]
  {% endif %}
  counts:
    loop.until_no_eval:
      - name: cmd.run
      - args: ['echo . >> /srv/calls; wc -l < /srv/calls']
      - kwargs: {python_shell: true}
      - expected: '3'
      - period: 0.1
  holds: {loop.until_no_eval: [name: test.echo, args: [ready now], expected: ready, compare_operator: contains]}
  nested:
    loop.until_no_eval:
      - name: test.arg
      - kwargs: {state: running}
      - expected: 'kwargs:state:run*'
      - compare_operator: data.subdict_match
  gives-up: {loop.until_no_eval: [name: test.ping, expected: false, timeout: 0.5, period: 1]}
  no-function: {loop.until_no_eval: [name: test.nothing, expected: 1]}
calls:
  - http.query http://127.0.0.1:8080/state.json username=amy password='s e/cret' decode=True decode_type=json status=True
  - http.query http://127.0.0.1:8081/ status=True
  - http.wait_for_successful_query http://127.0.0.1:8080/health text=True
