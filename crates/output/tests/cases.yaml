# Each suite shows each of its data with each of its settings. record.py stores Salt's text.
data:
  ping: {web1: true, db: false}
  scalars: {h: {none: null, int: -3, float: 1.5, big: 1.0e+22, empty: "", list: [], dict: {}}}
  text: {h: "one\n\n  two  \r\nthree\n", g: "caf\u00e9 \u65e5\u672c 'q' \"d\" \\ \ttab"}
  looks_typed: {h: ["yes", "012", "1e3", "null", "a: b", "- x", "#c", " pad", "2024-01-01"]}
  deep: {h: [a, "two\nlines", [1, [2, x], {k: v}], {z: [{y: 1}], B: 2, a: {b: {c: []}}}, []]}
  long:
    host.example.com:
      stdout: "The quick brown fox jumps over the lazy dog, and then does it all again, twice over, slowly.\nShort.\nAnd a last line that is long enough to need a cut before its very end, yes."
      names: [alpha-alpha-alpha, beta-beta-beta-beta, gamma-gamma-gamma, delta-delta-delta, epsilon]
      inner: {first_key_that_is_long: {second_key_that_is_long: [aaaaaaaaaaaaaaaa, bbbbbbbbbbbbbbbbbb]}}
  rows: {h: {disks: [{mount_point: /, size: 10, ok: true}, {mount_point: /var/lib, size: 2048, ok: false}], names: [a, bcd], pairs: [[a, bb], [ccc, d]]}}

  errors: {web1: ["Rendering SLS 'base:web' failed: no\nsecond line", "No matching sls found"]}
  refused: {web1: "ssh: connect to host 127.0.0.1 port 1: Connection refused"}
  no_states: {web1: {}}
  run:
    web1:
      file_|-conf_|-/etc/app.conf_|-managed:
        {name: /etc/app.conf, result: true, comment: "File updated\nand checked ", __run_num__: 1, __id__: conf, __sls__: web,
         changes: {diff: "--- \n+++ \n@@ -1 +1 @@\n-a\n+b\n", mode: "0644", empty: ""}, start_time: "10:00:00.000001", duration: 12.345}
      pkg_|-nginx_|-nginx_|-installed:
        {name: nginx, result: true, comment: Installed, __run_num__: 0, __id__: nginx, __sls__: web,
         changes: {}, start_time: "09:59:59.500000", duration: 1500.0}
      cmd_|-check_|-false_|-run:
        {name: "false", result: false, comment: 'Command "false" run', __run_num__: 2, __id__: check, __sls__: web,
         changes: {pid: 7, retcode: 1, stderr: "", stdout: ""}, start_time: "10:00:01.000000", duration: 3.0,
         warnings: ["This well-known argument is old, and a later release will no longer understand it, so rename it", "See /a/very/long/path/that/has/no/space/in/it/and/so/must/be/cut/in/the/middle/somewhere"]}
      service_|-web_|-nginx_|-running:
        {name: nginx, result: null, comment: [would, start], __run_num__: 3, __id__: web, __sls__: web, changes: {}, data: {a: 1}}
  names:
    web1:
      file_|-dirs_|-/a_|-directory:
        {name: /a, result: true, comment: ok, __run_num__: 0, __id__: dirs, __sls__: d, changes: {/a: new}, start_time: "10:00:00.1", duration: 1.1}
      file_|-dirs_|-/b_|-directory:
        {name: /b, result: true, comment: ok, __run_num__: 1, __id__: dirs, __sls__: d, changes: {/b: new}, start_time: "10:00:00.2", duration: 2.2, __parallel__: true}
      test_|-inner_|-inner_|-nop:
        name: inner
        result: true
        comment: ""
        __run_num__: 2
        __id__: inner
        __sls__: d
        changes:
          out: highstate
          ret:
            other:
              test_|-x_|-x_|-nop: {name: x, result: true, comment: fine, __run_num__: 0, changes: {a: b}}
suites:
  - data: [ping, scalars, text, looks_typed, deep, long]
    settings:
      - {output: nested}
      - {output: nested, color: true}
      - {output: json}
      - {output: json, output_indent: -1}
      - {output: json, output_indent: 0}
      - {output: json, output_indent: pretty}
      - {output: yaml}
      - {output: yaml, output_indent: 4}
      - {output: yaml, output_indent: -1}
      - {output: txt}
      - {output: raw}
      - {output: pprint}
      - {output: pprint, output_indent: 4}
  - data: [rows, ping, looks_typed]
    settings:
      - {output: table}
      - {output: table, color: true}
      - {output: table, out.table.justify: left, out.table.delim: " : "}
      - {output: table, out.table.rows_key: disks}
  - data: [run, names, errors, refused, no_states, ping]
    settings:
      - {output: highstate}
      - {output: highstate, color: true}
  - data: [run, names]
    settings:
      - {output: highstate, state_output: terse}
      - {output: highstate, state_output: terse_id, color: true}
      - {output: highstate, state_output: terse, state_tabular: true}
      - {output: highstate, state_output: mixed}
      - {output: highstate, state_output: Changes}
      - {output: highstate, state_output: full_id}
      - {output: highstate, state_output: filter, state_output_exclude: "True", state_output_terse: [None]}
      - {output: highstate, state_verbose: false}
      - {output: highstate, state_output_diff: true}
      - {output: highstate, state_output_profile: false, state_output_pct: true}
      - {output: highstate, state_compress_ids: true}
