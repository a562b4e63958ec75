openapi: 3.1.0
info:
  title: rsalt-api
  version: '1'
  description: >-
    salt-api's interface, and routes to submit, follow, cancel, retry and undo jobs. Any body may also
    be sent as YAML or as a form, and `Accept: application/x-yaml` gives YAML.
security: [token: []]
paths:
  /health:
    get:
      summary: Whether the server is up
      security: []
      responses:
        '200': {$ref: '#/components/responses/Message'}
  /login:
    post:
      summary: Get a token
      security: []
      requestBody: &credentials
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [username, password, eauth]
              properties:
                username: {type: string}
                password: {type: string}
                eauth: {const: file}
                token_expire: {type: [number, 'null'], description: 'Seconds, if fewer than the server gives'}
      responses:
        '200':
          description: The token, which is also in the X-Auth-Token header
          content:
            application/json:
              schema:
                type: object
                required: [return]
                properties:
                  return:
                    type: array
                    items:
                      type: object
                      required: [token, expire, start, user, eauth, perms]
        4XX: &problem {$ref: '#/components/responses/Problem'}
  /token:
    post:
      summary: Get a token, and no cookie
      security: []
      requestBody: *credentials
      responses:
        '200':
          description: A list of one token
          content:
            application/json:
              schema: {type: array, items: {type: object, required: [token, expire, start, name, eauth]}}
        4XX: *problem
  /logout:
    post:
      summary: End the token
      responses:
        '200': {$ref: '#/components/responses/Message'}
        4XX: *problem
  /:
    get:
      summary: The clients that are enabled
      responses:
        '200': {$ref: '#/components/responses/Message'}
        4XX: *problem
    post:
      summary: Carry out commands, one after the other
      parameters: &keyed [$ref: '#/components/parameters/IdempotencyKey']
      requestBody: &commands {$ref: '#/components/requestBodies/Commands'}
      responses:
        '200': &results {$ref: '#/components/responses/Results'}
        4XX: *problem
  /run:
    post:
      summary: The same, with `token`, or `username`, `password` and `eauth`, in each command
      security: []
      parameters: *keyed
      requestBody: *commands
      responses: {'200': *results, 4XX: *problem}
  /minions:
    get:
      summary: The grains of every host
      responses: {'200': *results, 4XX: *problem}
    post:
      summary: Start commands as `local_async` does
      parameters: *keyed
      requestBody: *commands
      responses: {'202': *results, 4XX: *problem}
  /minions/{id}:
    get:
      summary: The grains of one host
      parameters: [{name: id, in: path, required: true, schema: {type: string, minLength: 1}}]
      responses: {'200': *results, 4XX: *problem}
  /jobs:
    get:
      summary: The newest jobs that the user may see
      parameters: [{name: count, in: query, schema: {type: integer, minimum: 0, maximum: 4294967295, default: 1000}}]
      responses: {'200': *results, 4XX: *problem}
    post:
      summary: Start a job, and return at once
      parameters: *keyed
      requestBody:
        required: true
        content:
          application/json:
            schema: {allOf: [$ref: '#/components/schemas/Job', $ref: '#/components/schemas/Intent']}
            example: {tgt: 'web*', fun: test.ping}
      responses:
        '200': &preview {$ref: '#/components/responses/Preview'}
        '202': &started {$ref: '#/components/responses/Started'}
        4XX: *problem
  /jobs/{jid}:
    parameters: &jid [$ref: '#/components/parameters/Jid']
    get:
      summary: A job under `info`, and what its hosts returned
      responses: {'200': *results, 4XX: *problem}
  /me:
    get:
      summary: Who is logged in, and what that user's rules allow
      responses:
        '200':
          description: In a rule, `target` is a compound target, the rest are regular expressions, and null is any
          content:
            application/json:
              schema:
                type: object
                required: [user, expires, may_start, sees_all_jobs, may_give_hosts, rules, functions]
                properties:
                  rules: {type: array, items: {type: object, required: [target, function, any_arguments, args, kwargs]}}
                  functions: {type: array, items: {type: string}, description: The built-in functions that some rule matches}
        4XX: *problem
  /job-list:
    get:
      summary: The jobs that the user may see, newest first, with how each stands
      parameters:
        - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 500, default: 50}}
        - {name: cursor, in: query, description: The `next` of the page before, schema: {type: string}}
        - {name: state, in: query, description: States with commas between, schema: {type: string}}
        - {name: function, in: query, description: &patterns 'Globs, or parts of the name, with commas between', schema: {type: string}}
        - {name: target, in: query, description: *patterns, schema: {type: string}}
        - {name: host, in: query, description: A glob for one of the job's hosts, schema: {type: string}}
        - {name: user, in: query, schema: {type: string}}
        - {name: dry_run, in: query, schema: {type: boolean}}
        - {name: plan, in: query, schema: {type: boolean}}
        - {name: since, in: query, schema: {type: string, format: date-time}}
        - {name: until, in: query, schema: {type: string, format: date-time}}
        - {name: parent, in: query, description: List this orchestration's children. Others leave them out, schema: {type: string}}
      responses:
        '200':
          description: A page may be short or empty, and still have a `next`
          content:
            application/json:
              schema:
                type: object
                required: [jobs, next]
                properties:
                  jobs: {type: array, items: {$ref: '#/components/schemas/JobEntry'}}
                  next: {type: [string, 'null']}
        4XX: *problem
  /jobs/{jid}/summary:
    parameters: *jid
    get:
      summary: How a job stands, the jobs that it is linked to, and what the user can do with it
      responses:
        '200':
          description: The job
          content:
            application/json:
              schema:
                type: object
                allOf: [$ref: '#/components/schemas/JobEntry']
                required: [retried_by, undone_by, applied_by, plan_expires, paused, rollout, uncollected, secrets, may]
                properties:
                  uncollected: {type: integer, description: How many hosts may hold a result that the store lacks}
                  secrets:
                    type: object
                    description: What a retry or `/apply` must send again. `arg` has places, from 1
                    required: [arg, kwarg, hosts, health]
                  may:
                    type: object
                    description: By the job's state and function. The request also checks hosts and arguments
                    required: [cancel, continue, collect, retry, undo, apply]
        4XX: *problem
  /jobs/{jid}/hosts:
    parameters: *jid
    get:
      summary: A page of a job's hosts, failures first
      parameters:
        - {name: match, in: query, description: *patterns, schema: {type: string}}
        - {name: status, in: query, description: Statuses with commas between, schema: {type: string}}
        - {name: order, in: query, schema: {enum: [status, roster], default: status}}
        - &offset {name: offset, in: query, description: The `next` of the page before, schema: {type: integer, minimum: 0}}
        - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 1000, default: 100}}
      responses:
        '200':
          description: '`counts` is of the hosts that fit `match`, and `matched` of those that fit `status` too'
          content:
            application/json:
              schema:
                type: object
                required: [counts, matched, next, hosts]
                properties:
                  counts: {$ref: '#/components/schemas/HostCounts'}
                  hosts: {type: array, items: {$ref: '#/components/schemas/HostEntry'}}
        4XX: *problem
  /jobs/{jid}/hosts/{id}:
    parameters: [$ref: '#/components/parameters/Jid', {name: id, in: path, required: true, schema: {type: string, minLength: 1}}]
    get:
      summary: One host's result, with a page of its states, failures first. Until it answers, the states so far
      parameters:
        - {name: match, in: query, description: 'Globs, or parts of the ID or name of a state', schema: {type: string}}
        - {name: outcome, in: query, description: 'Some of failed, changed, skipped and ok', schema: {type: string}}
        - {name: order, in: query, schema: {enum: [status, run], default: status}}
        - *offset
        - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 500, default: 50}}
        - {name: format, in: query, description: '`text` is the whole result, as a terminal shows it', schema: {enum: [json, text], default: json}}
      responses:
        '200':
          description: The answer of a function with no states is in `command` or `output`
          content:
            application/json:
              schema:
                type: object
                required: [host, retcode, attempts, errors, account, output, command, counts, matched, next, is_cut, states]
                properties:
                  host: {$ref: '#/components/schemas/HostEntry'}
                  account: {type: [string, 'null'], description: What the health check and the rollback say}
                  command: &command {type: [object, 'null'], required: [retcode, stdout, stderr]}
                  is_cut: {type: boolean, description: Whether a long text lost its middle}
                  states:
                    type: array
                    items:
                      type: object
                      required: [number, id, name, function, sls, outcome, result, comment, warnings, started, milliseconds, command, diff, changes]
                      properties: {command: *command}
            text/plain: {}
        4XX: *problem
  /jobs/{jid}/collect:
    parameters: *jid
    post:
      summary: Gather the results that hosts still hold
      requestBody:
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                hosts: {$ref: '#/components/schemas/Hosts'}
      responses: {'202': *started, 4XX: *problem}
  /jobs/{jid}/report:
    parameters: *jid
    get:
      summary: A job's hosts by outcome, each with its cause
      responses:
        '200':
          description: What `rsalt-run jobs.report --out json` prints
          content:
            application/json:
              schema: {type: object, required: [jid, Function, Target, User, StartTime, Hosts]}
        4XX: *problem
  /jobs/{jid}/steps:
    parameters: *jid
    get:
      summary: An orchestration's steps, each with its state and its child jobs
      responses:
        '200':
          description: What `rsalt-run jobs.steps` prints
          content:
            application/json:
              schema:
                type: object
                required: [jid, steps]
                properties:
                  steps:
                    type: array
                    items:
                      type: object
                      required: [id, name, function, sls, state, changed, comment, seconds, children]
                      properties:
                        state: {enum: [pending, running, ok, would-change, failed, skipped, unknown]}
        4XX: *problem
  /jobs/{jid}/plan:
    parameters: *jid
    get:
      summary: What a job with `plan` would change, by change, as far as its hosts have answered
      parameters: [{name: format, in: query, schema: {enum: [json, markdown, text], default: json}}]
      responses:
        '200':
          description: What `rsalt-run jobs.plan` prints
          content:
            application/json:
              schema:
                type: object
                required: [jid, expires, applied_by, changes, failures, changed, unchanged, errors, unreachable, warnings]
            text/markdown: {}
            text/plain: {}
        4XX: *problem
  /jobs/{jid}/review:
    parameters: *jid
    get:
      summary: A page of a plan, failures first
      parameters:
        - {name: offset, in: query, schema: {type: integer, minimum: 0, maximum: 4294967295}}
        - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 500, default: 25}}
      responses:
        '200':
          description: >-
            The plan's failures and changes as `entries`, its first 10 notices of each kind, and the length
            of each of its lists under `counts`. Each names at most 100 hosts, and has `host_count`
          content:
            application/json:
              schema: {type: object, required: [counts, entries, next, errors, unreachable, warnings]}
        4XX: *problem
  /jobs/{jid}/apply:
    parameters: *jid
    post:
      summary: Apply a plan, once, on the hosts where it has changes and nothing has moved
      parameters: *keyed
      requestBody:
        content:
          application/json:
            schema:
              type: object
              description: These fields give again what was not stored, since it may be secret
              allOf: [$ref: '#/components/schemas/Rollout', $ref: '#/components/schemas/Intent']
              properties:
                arg: {type: array}
                kwarg: {type: object}
                words: {type: string}
                pillar: {type: object}
                hosts: {$ref: '#/components/schemas/Hosts'}
      responses: {'200': *preview, '202': *started, 4XX: *problem}
  /jobs/{jid}/events:
    parameters: *jid
    get:
      summary: A job's events, from its start to its end
      parameters: &resumed [$ref: '#/components/parameters/LastEventId']
      responses:
        '200': &events {$ref: '#/components/responses/Events'}
        4XX: *problem
  /jobs/{jid}/output:
    parameters: *jid
    get:
      summary: The latest lines that a host's commands have printed
      parameters:
        - {name: host, in: query, required: true, schema: {type: string}}
        - {name: after, in: query, schema: {type: integer, minimum: 0}, description: The `next` of the last answer}
      responses:
        '200':
          description: '`lines`, each with `stream` and `text`; how many were `skipped`; and `next`'
          content:
            application/json: {schema: {type: object}}
        4XX: *problem
  /events:
    get:
      summary: The events of every job that the user may see, from now on
      parameters: *resumed
      responses: {'200': *events, 4XX: *problem}
  /jobs/{jid}/cancel:
    parameters: *jid
    post:
      summary: Start no more hosts, whichever process runs the job
      requestBody:
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                terminate: {type: boolean, description: Also send SIGTERM to the work on each host}
      responses: {'202': *started, 4XX: *problem}
  /jobs/{jid}/retry:
    parameters: *jid
    post:
      summary: Run the job again on the hosts that need it
      requestBody:
        content:
          application/json:
            schema:
              type: object
              description: The other fields give again what was not stored, since it may be secret
              allOf: [$ref: '#/components/schemas/Intent']
              properties:
                outcomes: {type: array, items: {enum: [ok, failed, no-return, not-connected]}}
                untouched: {type: boolean, default: true, description: Also the hosts whose turn never came}
                arg: {type: array}
                kwarg: {type: object}
                words: {type: string}
                pillar: {type: object}
                hosts: {$ref: '#/components/schemas/Hosts'}
                health: {type: string}
      responses: {'200': *preview, '202': *started, 4XX: *problem}
  /jobs/{jid}/continue:
    parameters: *jid
    post:
      summary: Let a paused job start the stage that its report gives under `Paused`
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [stage]
              additionalProperties: false
              properties:
                stage: {type: integer, minimum: 2}
      responses: {'202': *started, 4XX: *problem}
  /jobs/{jid}/undo:
    parameters: *jid
    post:
      summary: Undo a state run and its retries, on the hosts that they may have changed
      requestBody:
        content:
          application/json:
            schema:
              type: object
              allOf: [$ref: '#/components/schemas/Rollout', $ref: '#/components/schemas/Intent']
              properties:
                tgt: {type: [string, array], items: {type: string}, description: Only these hosts}
                tgt_type: {type: string}
                test: {type: boolean}
                plan: {type: boolean, description: 'A dry run, to be read from /plan'}
                force: {type: boolean, description: Also where things have changed since}
                hosts: {$ref: '#/components/schemas/Hosts'}
      responses: {'200': *preview, '202': *started, 4XX: *problem}
  /fleet:
    get:
      summary: The roster's hosts by status, as far as the user may see them
      parameters:
        - {name: host, in: query, description: 'A glob, or else a part of an id', schema: {type: string}}
        - {name: status, in: query, description: Statuses with commas between, schema: {type: string}}
        - {name: sort, in: query, schema: {enum: [status, host, age], default: status}}
        - {name: offset, in: query, schema: {type: integer, minimum: 0}}
        - &history_limit {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 1000, default: 100}}
      responses:
        '200':
          description: A page of hosts, each with up to five states of a kind
          content:
            application/json:
              schema:
                type: object
                required: [counts, total, offset, hosts]
                properties:
                  counts: {type: object, description: 'By status, of the hosts that fit `host`'}
                  total: {type: integer, description: The hosts that also fit `status`}
                  hosts: {type: array, items: {$ref: '#/components/schemas/Standing'}}
        4XX: *problem
  /fleet/{id}:
    parameters: &fleet_host [{name: id, in: path, required: true, schema: {type: string, minLength: 1}}]
    get:
      summary: How one host stands
      responses:
        '200':
          description: The host
          content: {application/json: {schema: {$ref: '#/components/schemas/Standing'}}}
        4XX: *problem
  /fleet/{id}/timeline:
    parameters: *fleet_host
    get:
      summary: A host's changes by job, newest job first
      parameters:
        - &since {name: since, in: query, description: An age such as 7d or a time, schema: {type: string}}
        - &until {name: until, in: query, description: An age such as 7d or a time, schema: {type: string}}
        - &change_path {name: path, in: query, description: 'A glob, a file or a folder', schema: {type: string}}
        - &change_state {name: state, in: query, description: 'A glob for the ID, function or SLS', schema: {type: string}}
        - &change_user {name: user, in: query, description: A glob for the user or the person behind sudo, schema: {type: string}}
        - &before {name: before, in: query, description: The last page's `next`, schema: {type: integer, minimum: 0}}
        - *history_limit
      responses:
        '200':
          description: '`limit` counts changes, so a job can go on in the next page'
          content:
            application/json:
              schema:
                type: object
                required: [host, entries, next]
                properties:
                  next: {type: [integer, 'null']}
                  entries:
                    type: array
                    items:
                      type: object
                      required: [time, job, changes]
                      properties:
                        job: {$ref: '#/components/schemas/ChangeJob'}
                        changes: {type: array, items: {$ref: '#/components/schemas/Change'}}
        4XX: *problem
  /changes:
    get:
      summary: Search the changes of the jobs that the user may see, newest first
      parameters:
        - {name: host, in: query, description: A glob, schema: {type: string}}
        - {name: jid, in: query, schema: {type: string}}
        - *since
        - *until
        - *change_path
        - *change_state
        - *change_user
        - *before
        - *history_limit
      responses:
        '200':
          description: A page of changes, each with its job
          content:
            application/json:
              schema:
                type: object
                required: [changes, next]
                properties:
                  changes: {type: array, items: {$ref: '#/components/schemas/Change'}}
                  next: {type: [integer, 'null']}
        4XX: *problem
  /changes/{id}:
    parameters: [{name: id, in: path, required: true, schema: {type: integer}}]
    get:
      summary: One change, with its job and its diff
      responses:
        '200':
          description: The change
          content: {application/json: {schema: {$ref: '#/components/schemas/Change'}}}
        4XX: *problem
  /metrics:
    get:
      summary: Hosts, drift and jobs for Prometheus
      security: [token: [], password: []]
      responses:
        '200': {description: Prometheus's text format, content: {text/plain: {}}}
        4XX: *problem
components:
  securitySchemes:
    password: {type: http, scheme: basic}
    token: {type: apiKey, in: header, name: X-Auth-Token}
  parameters:
    Jid: {name: jid, in: path, required: true, description: Or `last`, schema: {type: string, minLength: 1}}
    IdempotencyKey:
      name: Idempotency-Key
      in: header
      description: A repeat with the same key and body gives the first job
      schema: {type: string}
    LastEventId:
      name: Last-Event-ID
      in: header
      description: Go on after this event
      schema: {type: integer, minimum: 0}
  requestBodies:
    Commands:
      required: true
      content:
        application/json:
          schema:
            type: array
            maxItems: 100
            items:
              type: object
              description: A Job with a client, or else a runner's function and its arguments
              required: [fun]
              properties:
                client: {enum: [local, local_async, local_batch, runner, runner_async, ssh]}
                fun: {type: string}
                tgt: {type: [string, array]}
                arg: {type: array}
                kwarg: {type: object}
                full_return: {type: boolean}
          example: [{client: local, tgt: 'web*', fun: test.ping}]
  schemas:
    Job:
      type: object
      required: [tgt, fun]
      allOf: [$ref: '#/components/schemas/Rollout']
      properties:
        tgt: {type: [string, array], items: {type: string}}
        tgt_type: {enum: [glob, pcre, list, range, nodegroup, grain, grain_pcre, pillar, pillar_pcre, ipcidr, compound]}
        fun: {type: string, minLength: 1}
        raw_shell: {type: boolean, description: '`fun` is a shell command'}
        plan: {type: boolean, description: Make a state run a dry run that is kept as a plan}
        arg: {type: array}
        kwarg: {type: object}
        words: {type: string, description: Arguments as on a command line, examples: [shop test=True]}
        pillar: {type: object, description: Merged over each host's pillar}
        hosts: {$ref: '#/components/schemas/Hosts'}
        timeout: {type: number, minimum: 0, description: Seconds for each step of a login}
        idempotency_key: {type: string}
    Intent:
      type: object
      properties:
        preview: {type: boolean, description: 'Name the hosts, and start nothing'}
        expect: {type: string, description: 'From a preview. If the hosts are no longer the same, the answer is 409'}
    JobEntry:
      type: object
      required: [jid, function, args, kwargs, target, target_type, user, source, note, started, ended, state, dry_run,
                 cancelled, counts, is_paused, is_plan, applies_plan, retry_of, undo_of, parent, is_orchestration, children]
      properties:
        source: {enum: [cli, api]}
        state: {enum: [running, cancelling, cancelled, interrupted, failed, ok]}
        cancelled: {type: [object, 'null'], required: [by, time, terminate]}
        counts: {$ref: '#/components/schemas/HostCounts'}
        is_paused: {type: boolean, description: A job with `pause` stands between two stages}
        children: {type: integer, description: How many jobs this orchestration has started}
    HostCounts:
      type: object
      required: [total, failed, no-return, not-connected, running, waiting, skipped, changed, ok]
    HostEntry:
      type: object
      required: [id, status, cause, why, started, seconds, states]
      properties:
        status: {enum: [failed, no-return, not-connected, running, waiting, skipped, changed, ok]}
        why: {type: [string, 'null'], description: One line}
        states: {type: [object, 'null'], required: [ok, changed, failed, skipped]}
    Standing:
      type: object
      required: [host, status, as_of, age_seconds, jid, scope, why, failed, drifted, pending, every_run, counts]
      properties:
        status: {enum: [failed, unreachable, drifted, pending, never-checked, in-step]}
        as_of: {type: [string, 'null'], description: When the job `jid` showed this}
        age_seconds: {type: [integer, 'null']}
        scope: {type: [string, 'null'], description: '`highstate`, or the SLS names that were checked'}
        why: {type: [string, 'null'], description: Why it is unreachable or why no state ran}
        failed: &named_states {type: array, items: {$ref: '#/components/schemas/NamedState'}}
        drifted: *named_states
        pending: *named_states
        every_run: *named_states
        counts: {type: object, description: The true length of each of those four lists}
    NamedState:
      type: object
      description: For a function or a raw command, `name` is its first argument, and `id` and `sls` are null
      required: [function, id, name, sls]
    Change:
      type: object
      required: [id, time, host, state, result, diff_bytes]
      properties:
        id: {type: integer}
        time: {type: string, format: date-time}
        state: {$ref: '#/components/schemas/NamedState'}
        result: {enum: [changed, failed, rolled-back, unknown]}
        job: {$ref: '#/components/schemas/ChangeJob'}
        diff: {type: string}
    ChangeJob:
      type: object
      description: It outlives the job's results
      required: [jid, kind, function, arguments, user, person, note, commit, dirty, undo_of, orchestration]
      properties:
        kind: {enum: [states, undo, function, command]}
        commit: {type: [string, 'null']}
        dirty: {type: [boolean, 'null']}
    Rollout:
      type: object
      properties:
        batch: {type: [integer, string, array], examples: [5, 10%, '1,10%,100%']}
        batch_wait: {type: number, minimum: 0}
        max_failures: {type: [integer, string]}
        failhard: {type: boolean}
        pause: {type: boolean, description: Wait for `/continue` before each stage but the first}
        subset: {type: [integer, string], description: 'This many of the hosts, picked at random'}
        deadline: {type: [number, string], minimum: 0, examples: [600, 10m]}
        health: {type: string, description: A shell command. It needs the right to run it with cmd.run}
        health_timeout: {type: [number, string], minimum: 0}
        rollback: {type: boolean}
        rollback_all: {type: boolean}
        confirm_timeout: {type: [number, string], minimum: 0}
        no_undo: {type: boolean}
        stream: {type: boolean, description: Give every line of the commands as an event}
        note: {type: string, maxLength: 1000, description: Kept with the changes in history}
        cluster: {type: boolean, description: Have the cluster's workers run it. With no worker the answer is 503}
    Hosts:
      type: object
      description: Hosts by id, in place of the roster
      additionalProperties:
        type: object
        additionalProperties: false
        properties:
          host: {type: string}
          port: {type: integer, minimum: 1, maximum: 65535}
          user: {type: string}
          passwd: {type: string}
          sudo: {type: boolean}
          sudo_user: {type: string}
          sudo_password: {type: string}
          tty: {type: boolean}
          timeout: {type: number, minimum: 0}
          zone: {type: string}
          groups: {type: array, items: {type: string}}
          grains: {type: object}
  responses:
    Message:
      description: A word
      content:
        application/json:
          schema: {type: object, required: [return], properties: {return: {type: string}}}
    Results:
      description: One result for each command
      content:
        application/json:
          schema: {type: object, required: [return], properties: {return: {type: array}}}
    Started:
      description: The job. A retry, an undo or a plan that no host needs has a null jid
      content:
        application/json:
          schema:
            type: object
            required: [jid]
            properties:
              jid: {type: [string, 'null']}
              minions: {type: array, items: {type: string}}
              left_out: {type: array, items: {type: string}, description: Hosts where the job may still run}
              spared: {type: array, items: {type: string}, description: 'Those that a retry with `untouched: false` leaves alone, also in its preview'}
    Preview:
      description: What the request would do
      content:
        application/json:
          schema:
            type: object
            required: [minions, open_steps, expect, dry_run, subset, untouched, left_out, not_in_roster, ruled_out]
            properties:
              minions: {type: array, items: {type: string}}
              open_steps: {type: array, description: The steps of an orchestration whose hosts are known only when they run}
              subset: {type: [integer, 'null'], description: So many of them would be picked}
              untouched: {type: array, description: Those of a retry whose turn never came}
              left_out: {type: array, description: Hosts where the job may have run or may still run}
              ruled_out: {type: object, description: 'Hosts that would not be reached, each with the reason'}
    Events:
      description: Server-sent events, each with `id`, `tag` and `data`
      content:
        text/event-stream: {}
    Problem:
      description: Why the request was not carried out
      content:
        application/json:
          schema:
            type: object
            required: [status, return]
            properties: {status: {type: integer}, return: {type: string}}
