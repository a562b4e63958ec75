about: tar and zip archives are unpacked once, and again when a file is missing
setup: |
  mkdir -p /opt/app/bin && cd /opt
  echo run > app/bin/run && chmod 750 app/bin/run && echo doc > app/README && echo top > loose
  ln -s bin/run app/start && ln app/README app/README.too && chown fred app/README
  tar='tar --sort=name --mtime=2020-01-01'
  $tar -cf app.tar app && gzip -nk app.tar && $tar -czf flat.tgz app loose && sha256sum app.tar > SUMS
  python3 - <<'END'
  import bz2, lzma, zipfile
  plain = open("app.tar", "rb").read()
  open("app.tar.bz2", "wb").write(bz2.compress(plain))
  open("app.txz", "wb").write(lzma.compress(plain, preset=0))
  with zipfile.ZipFile("app.zip", "w", zipfile.ZIP_DEFLATED) as archive:
      for name in ["app", "app/bin", "app/bin/run", "app/README"]:
          archive.write(name)
  END
  cd /srv && mkdir -p clean/app blocked/app/README && touch clean/app/stray file
sls: |
  /srv/plain: {archive.extracted: [source: /opt/app.tar, source_hash: /opt/SUMS]}
  /srv/gz: {archive.extracted: [source: /opt/app.tar.gz, user: deploy, group: users]}
  /srv/bz2: {archive.extracted: [source: /opt/app.tar.bz2, trim_output: 2]}
  /srv/xz/: {archive.extracted: [source: /opt/app.txz, if_missing: /srv/xz/app]}
  /srv/zip: {archive.extracted: [source: /opt/app.zip]}
  /srv/stripped: {archive.extracted: [source: /opt/app.tar.gz, options: z --strip-components=1, enforce_toplevel: false]}
  /srv/tool: {archive.extracted: [source: /opt/app.tar, options: --touch]}
  /srv/clean: {archive.extracted: [source: /opt/app.tar, clean: true]}

  /srv/blocked: {archive.extracted: [source: /opt/app.tar]}
  /srv/flat: {archive.extracted: [source: /opt/flat.tgz]}
  /srv/file: {archive.extracted: [source: /opt/app.tar]}
drift: cd /srv && rm plain/app/bin/run zip/app/README && chown root gz/app/bin
calls:
  - archive.list /opt/flat.tgz verbose=True
probe: |
  cd /srv
  find . -mindepth 1 -printf "%p %y %m %u:%g %l\n" | sort
  find . -type f | sort | xargs -r grep -a "" /dev/null | cat -v
