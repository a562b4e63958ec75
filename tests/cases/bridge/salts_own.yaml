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
  _states/shop.py: |
    import salt.utils.platform

    def sign(name, source):
        return __states__["file.managed"](name, source=source, template="jinja")
  motto: "open at {{ pillar.hour }}\n"
pillar: {hour: 9}
sls: |
  /srv/app/link:
    file.hardlink:
      - target: /srv/app/data
  /srv/app/decoded:
    file.decode:
      - encoded_data: aGVsbG8K
      - onchanges: [file: /srv/app/link]
  /srv/app/sign:
    shop.sign: [source: salt://motto]
  native-after:
    cmd.run:
      - name: cat /srv/app/link
      - onchanges: [shop: /srv/app/sign]
steps: [dry, first, second]
calls:
  - shop.motto open
  - aliases.set_target root deploy
  - aliases.list_aliases
probe: grep -r . /srv /etc/aliases | sort
