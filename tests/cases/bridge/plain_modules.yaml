about: a site's modules, states, grains and Python files work on a host that has no Salt
files:
  _modules/shop.py: |
    def port(offset=0):
        return 8000 + offset

    def who():
        return [__grains__["rack"], __salt__["cmd.run"]("id -un"), __opts__["id"]]
  _modules/timezone.py: |
    def get_zone():
        return "the site's own"
  _grains/place.py: |
    def rack():
        return {"rack": "r7"}
  _states/flag.py: |
    import os

    def raised(name, text="up"):
        ret = {"name": name, "result": True, "changes": {}, "comment": "It is up"}
        if not os.path.exists(name):
            ret.update(changes={"new": text}, comment="Raised")
            if __opts__["test"]:
                return dict(ret, result=None)
            __salt__["file.write"](name, text + __pillar__["suffix"])
        return ret

    def mod_watch(name, **kwargs):
        return {"name": name, "result": True, "changes": {"waved": True}, "comment": "Waved"}
  more.sls: |
    #!py
    def run():
        port = __salt__["shop.port"](1)
        return {"/srv/more": {"file.managed": [{"contents": f"{port} {__grains__['rack']}"}]}}
  page.py: |
    def run():
        return f"{context['title']} on {__grains__['rack']}\n"
pillar: {suffix: '!'}
setup: echo old >/srv/watcher
sls: |
  include: [more]
  /srv/flag:
    flag.raised:
      - text: port {{ salt['shop.port']() }}
  /srv/watcher:
    flag.raised:
      - watch: [flag: /srv/flag]
      - order: last
  /srv/never:
    flag.raised:
      - unless: test -d /srv
  /srv/page:
    file.managed:
      - source: salt://page.py
      - template: py
      - context: {title: Shop}
calls:
  - shop.port offset=5
  - shop.who
  - timezone.get_zone
probe: grep -r . /srv | sort
differences:
  - {step: dry, state: /srv/watcher, field: comment, because: salt-ssh overlooks the mod_watch of a custom state, ours: Waved}
  - {step: dry, state: /srv/watcher, field: changes/waved, because: salt-ssh overlooks the mod_watch of a custom state, ours: true}
  - step: dry
    state: /srv/watcher
    field: __run_num__
    because: salt-ssh overlooks the mod_watch of a custom state
    ours: 5
  - {step: first, state: /srv/watcher, field: comment, because: salt-ssh overlooks the mod_watch of a custom state, ours: Waved}
  - {step: first, state: /srv/watcher, field: changes/waved, because: salt-ssh overlooks the mod_watch of a custom state, ours: true}
  - step: first
    state: /srv/watcher
    field: __run_num__
    because: salt-ssh overlooks the mod_watch of a custom state
    ours: 5
