# The bench tree, as a playbook.
- name: Site
  hosts: all
  gather_facts: false
  vars:
    site_root: /srv/site
    numbers: "{{ range(20) | list }}"
    folder: "{{ site_root }}/app{{ item }}"
  tasks:
    - name: Base packages
      ansible.builtin.apt:
        name: [openssh-server, sudo, tar]

    - name: Operators' group
      ansible.builtin.group:
        name: operators

    - name: Operators
      ansible.builtin.user:
        name: "{{ item }}"
        shell: /bin/sh
        groups: [operators]
      loop: [ada, bo, cy, di]

    - name: Folders
      ansible.builtin.file:
        path: "{{ folder }}"
        state: directory
        group: operators
        mode: "0750"
      loop: "{{ numbers }}"

    - name: Settings
      ansible.builtin.template:
        src: app.conf.j2
        dest: "{{ folder }}/app.conf"
        mode: "0640"
      vars:
        app: app{{ item }}
        port: "{{ 8000 + item }}"
      loop: "{{ numbers }}"

    - name: Links
      ansible.builtin.file:
        path: "{{ folder }}/current.conf"
        src: "{{ folder }}/app.conf"
        state: link
      loop: "{{ numbers }}"

    - name: First start
      ansible.builtin.command:
        cmd: touch {{ folder }}/.ready
        creates: "{{ folder }}/.ready"
      loop: "{{ numbers }}"
