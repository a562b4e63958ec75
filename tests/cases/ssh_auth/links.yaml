about: a user's link is followed to the user's own folder, and to nobody else's
setup: |
  useradd -m ann; useradd -m bob; useradd -m cat
  mkdir /srv/roots; echo '# root only' > /srv/roots/authorized_keys
  su ann -c 'mkdir ~/dotfiles; ln -s dotfiles ~/.ssh'
  su bob -c 'ln -s /srv/roots ~/.ssh'
  su cat -c 'mkdir ~/.ssh; ln -s /srv/roots/authorized_keys ~/.ssh/'
sls: |
  {% for user in ['ann', 'bob', 'cat'] %}
  {{ user }}:
    ssh_auth.present: [name: 'ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIGFhYWFhYWFhYWFhYWFhYWFhYWFhYWFhYWFhYWFhYWFh {{ user }}', user: {{ user }}]
  {% endfor %}
steps: [first]
probe: cat /srv/roots/* /home/ann/dotfiles/* | cut -d' ' -f1,3
differences:
  - field: exit
    because: Salt writes through any link
    ours: 20
  - {state: bob, field: result, because: Salt writes through any link, ours: false}
  - {state: bob, field: changes, because: Salt writes through any link, ours: {}}
  - state: bob
    field: comment
    because: Salt writes through any link
    ours: "Could not read /home/bob/.ssh/authorized_keys: a user's link leads to a place that the user does not own"
  - {state: cat, field: result, because: Salt writes through any link, ours: false}
  - {state: cat, field: changes, because: Salt writes through any link, ours: {}}
  - state: cat
    field: comment
    because: Salt writes through any link
    ours: "Could not read /home/cat/.ssh/authorized_keys: a user's link leads to a place that the user does not own"
  - {field: probe, because: Salt writes through any link, ours: ['# only', ssh-ed25519 ann]}
