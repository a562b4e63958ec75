about: the execution functions of file, user, group and shadow, as templates call them
setup: |
  cd /srv
  mkdir -p d/sub empty && printf 'one\ntwo\n' | tee d/f d/sub/g.txt edit >/dev/null
  chown deploy:users d/f && chmod 640 d/f && ln -s d/f link
  sha256sum d/f edit > SUMS
steps: [first]
sls: |
  {%- set calls = [
    ['file.file_exists', '/srv/link'], ['file.directory_exists', '/srv/link'], ['file.is_link', '/srv/link'],
    ['file.path_exists_glob', '/srv/*/s?b/*.txt'], ['file.path_exists_glob', '/srv/*.none'],
    ['file.access', '/srv/d/f', 'x'], ['file.is_fifo', '/srv/d/f'], ['file.is_chrdev', '/dev/null'],
    ['file.get_mode', '/srv/link'], ['file.get_user', '/srv/link'], ['file.get_user', '/srv/link', False],
    ['file.get_group', '/srv/d/f'], ['file.get_uid', '/srv/d/f'], ['file.get_gid', '/srv/d/f'],
    ['file.user_to_uid', 'deploy'], ['file.user_to_uid', 'ghost'], ['file.uid_to_user', 4242],
    ['file.group_to_gid', 'users'], ['file.gid_to_group', 0], ['file.gid_to_group', 'ghosts'],
    ['file.get_hash', '/srv/d/f'], ['file.get_hash', '/srv/d/f', 'sha1'], ['file.get_sum', '/srv/none'],
    ['file.check_hash', '/srv/d/f', 'md5:00112233445566778899aabbccddeeff'],
    ['file.get_source_sum', '/opt/edit', 'http://127.0.0.1/x', '/srv/SUMS'],
    ['file.read', '/srv/link'], ['file.readlink', '/srv/link'], ['file.readlink', '/srv/link', True],
    ['file.readdir', '/srv/d/sub'], ['file.diskusage', '/srv/d'], ['file.search', '/srv/d/f', '^t.o$'],
    ['file.contains_regex', '/srv/d/f', '^on'], ['file.find', '/srv/d'],
    ['file.write', '/srv/w', 'a', 2], ['file.append', '/srv/w', 'c'], ['file.prepend', '/srv/w', 'z'],
    ['file.get_diff', '/srv/w', '/srv/edit'], ['file.set_mode', '/srv/w', '0600'],
    ['file.chown', '/srv/w', 'deploy', 'users'], ['file.chgrp', '/srv/edit', 'users'],
    ['file.replace', '/srv/edit', 'o(n)e', '\\1'], ['file.comment', '/srv/edit', '^two'],
    ['file.uncomment', '/srv/edit', '^two'], ['file.line', '/srv/edit', 'TWO', 'two', 'replace'],
    ['file.mkdir', '/srv/m/n', 'deploy', 'users', '750'], ['file.makedirs', '/srv/p/q/file'],
    ['file.makedirs', '/srv/d/file'], ['file.touch', '/srv/t'], ['file.copy', '/srv/d/f', '/srv/copy'],
    ['file.copy', '/srv/d/sub', '/srv/d2', True], ['file.rename', '/srv/t', '/srv/t2'], ['file.move', '/srv/t2', '/srv/p'],
    ['file.symlink', 'w', '/srv/s'], ['file.link', '/srv/w', '/srv/h'], ['file.is_hardlink', '/srv/h'],
    ['file.truncate', '/srv/copy', 3], ['file.rmdir', '/srv/empty'], ['file.remove', '/srv/d/sub'], ['file.remove', '/srv/none'],
    ['group.add', 'ops', 3000], ['user.add', 'ann', 3000, 3000], ['group.adduser', 'users', 'ann'], ['group.info', 'users'],
    ['user.chshell', 'ann', '/bin/bash'], ['user.chfullname', 'ann', 'Ann'], ['user.chgroups', 'ann', 'sudo', True],
    ['user.info', 'ann'], ['user.info', 'ghost'], ['user.list_groups', 'ann'], ['user.primary_group', 'ann'],
    ['group.deluser', 'users', 'ann'], ['group.members', 'ops', 'ann,fred'], ['group.chgid', 'ops', 3001],
    ['shadow.set_password', 'ann', '$6$a$b'], ['shadow.lock_password', 'ann'], ['shadow.set_date', 'ann', 100],
    ['shadow.set_expire', 'ann', '2040-01-01'], ['shadow.set_maxdays', 'ann', 9], ['shadow.info', 'ann'],
    ['shadow.unlock_password', 'ann'], ['shadow.del_password', 'ann'], ['shadow.info', 'ghost'],
    ['shadow.gen_password', 'word', 'salt', 'sha256'], ['user.list_users'],
    ['user.delete', 'ann', True], ['group.delete', 'ops'],
  ] %}
  {%- set stats = salt['file.stats']('/srv/link', 'md5') %}
  answers:
    test.configurable_test_state:
      - changes: false
      - comment: |
          {%- for key in ['user', 'gid', 'size', 'mode', 'sum', 'type', 'target'] %}
          {{ key }}: {{ stats[key] }}
          {%- endfor %}
          {{ salt['file.find']('/srv', type='f', name='*.txt', size='-1k', mtime='-1d', print='path,size,user') | json }}
          {{ salt['file.find']('/srv', type='d', mindepth=1, maxdepth=1, print='name') | json }}
          {{ salt['file.grep']('/srv/d/f', 'TWO', '-i').stdout }}
          {%- for call in calls %}
          {{ call[0] }}: {{ salt[call[0]](*call[1:]) | json }}
          {%- endfor %}
probe: |
  cd /srv
  find . -mindepth 1 -printf "%p %y %m %u:%g %l\n" | sort
  find . -type f | sort | xargs -r grep -a "" /dev/null | cat -v
