- hosts: web1
  gather_facts: false
  vars:
    extras: [curl]
  tasks:
    - name: Install the extras
      debug:
        msg: installing
      when: extras
