about: Salt's states and functions, and modules that import Salt, run from the bundle
bundle: true
setup: mkdir -p /srv/app; echo one >/srv/app/data; touch /etc/aliases
files:
  _utils/words.py: |
    def shout(text):
        return text.upper()
  _modules/shop.py: |
    import salt.utils.stringutils

    def motto(text):
        return __utils__["words.shout"](salt.utils.stringutils.to_str(text.encode()))

    def hours():
        return __salt__["cmd.run"]("echo {{ pillar.hour }} {{ pillar.day }}", template="jinja", pillar={"day": 1})

    def listed():
        return salt.output.out_format(["a"], "json", {"output_indent": 0})
  _states/shop.py: |
    import salt.utils.platform

    def sign(name, source):
        return __states__["file.managed"](name, source=source, template="jinja")
  motto: "open at {{ pillar.hour }}\n"
pillar: {hour: 9}
sls: |
  postmaster:
    alias.present:
      - target: root
  webmaster:
    alias.present:
      - target: deploy
      - onchanges: [alias: postmaster]
  /srv/app/sign:
    shop.sign: [source: salt://motto]
  native-after:
    cmd.run:
      - name: cat /srv/app/sign
      - onchanges: [shop: /srv/app/sign]
steps: [dry, first, second]
calls:
  - shop.motto open
  - shop.hours
  - shop.listed
  - aliases.set_target root deploy
  - aliases.list_aliases
probe: grep -r . /srv /etc/aliases | sort
differences:
  - {step: call 2, field: return, because: &why under salt-ssh a module sees no pillar, ours: 9 1}
  - {step: call 2, field: exit, because: *why, ours: 0}
