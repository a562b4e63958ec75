about: entries are added, changed and removed, on a file, on a tree and as defaults
setup: |
  mkdir -p /srv/tree/sub && cd /srv
  touch new changed forced gone tree/file tree/sub/file
  setfacl -m u:deploy:r,u:fred:r changed forced gone
drift: touch /srv/tree/late
probe: cd /srv && find . -mindepth 1 | sort | xargs getfacl
sls: |
  /srv/new: {acl.present: [acl_type: user, acl_name: deploy, perms: rx]}
  /srv/changed: {acl.present: [acl_type: user, acl_name: deploy, perms: rw-]}
  /srv/forced: {acl.present: [acl_type: user, acl_name: deploy, perms: rwx, force: true]}
  /srv/gone: {acl.absent: [acl_type: user, acl_name: fred]}
  /srv/tree: {acl.present: [acl_type: group, acl_name: deploy, perms: rX, recurse: true]}
  inherited: {acl.present: [name: /srv/tree, acl_type: 'default:user', acl_name: fred, perms: rw, recurse: true]}
  /srv/none: {acl.present: [acl_type: user, acl_name: deploy, perms: r]}
  odd: {acl.present: [name: /srv/new, acl_type: people, acl_name: deploy, perms: r]}
