about: users and groups are added, changed and removed
setup: |
  groupadd -g 3000 ops && groupadd -g 3001 old && groupadd -g 3002 team && groupadd -g 3003 renumber
  for name in ann bob cat dan eve fay gus; do useradd -m -G ops $name; done
  usermod -p '$6$salt$old' dan && usermod -p '$6$salt$old' eve
sls: |
  dev: {group.present: [gid: 4000]}
  daemons: {group.present: [system: true, addusers: [ann]]}
  team: {group.present: [members: [bob, cat]]}
  ops: {group.present: [addusers: [deploy], delusers: [fay]]}
  renumber: {group.present: [gid: 3500]}
  old: group.absent
  never: group.absent
  amy:
    user.present:
      - uid: 5000
      - gid: 4000
      - groups: [ops]
      - optional_groups: [users, nowhere]
      - shell: /bin/bash
      - home: /srv/amy
      - fullname: Amy Example
      - roomnumber: 12
      - password: $6$salt$hash
      - maxdays: 90
      - expire: 30000
  svc: {user.present: [system: true, createhome: false, shell: /usr/sbin/nologin]}
  open: {user.present: [empty_password: true, usergroup: false]}
  ann: {user.present: [shell: /bin/bash, fullname: Ann, workphone: '555', groups: [users], remove_groups: false]}
  bob: {user.present: [groups: [users, team], home: /srv/bob, persist_home: true]}
  cat: {user.present: [uid: 5500, allow_uid_change: true, gid: users, allow_gid_change: true]}
  dan: {user.present: [password: plain, hash_password: true, mindays: 1, warndays: 3, inactdays: 5]}
  eve: {user.present: [password_lock: true]}
  gus: {user.absent: [purge: true]}
  nobody-at-all: user.absent

  fay: {user.present: [uid: 6000]}
  lost: {user.present: [groups: [nowhere]]}
  comma: {user.present: [fullname: 'a, b']}
  twin: {user.present: [uid: 5000]}
  taken: {group.present: [gid: 3000]}
  fred: group.absent
drift: |
  usermod -s /bin/sh -G '' amy && gpasswd -a ann team && useradd gus && groupadd old && usermod -U eve
calls:
  - user.info amy
probe: |
  tail -n 13 /etc/passwd /etc/group
  tail -n 10 /etc/shadow | cut -d: -f1,2,4-
  stat -c '%n %U %a' /home/* /srv/* 2>/dev/null || true
mask: ['fred:\$y\$[^:]*']
differences:
  - step: dry
    state: twin
    field: comment
    because: we add the tool's reason
    ours: User twin set to be added
  - state: twin
    field: comment
    because: we add the tool's reason
    ours: "Failed to create new user twin: useradd: UID 5000 is not unique"
  - step: dry
    state: fred
    field: comment
    because: we add the tool's reason
    ours: Group fred is set for removal
  - state: fred
    field: comment
    because: we add the tool's reason
    ours: "Failed to remove group fred: groupdel: cannot remove the primary group of user 'fred'"
