web:
  hosts:
    web1:
    web2:
    web3:
      # Someone wanted UTC in the logs of this one host.
      migration_python: "/usr/bin/env TZ=UTC {{ python }}"
  vars:
    ansible_connection: local
    ansible_python_interpreter: "{{ python }}"
    app_dir: "{{ playbook_dir }}/srv/{{ inventory_hostname }}"
