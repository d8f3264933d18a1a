- hosts: web1
  gather_facts: false
  tasks:
    - name: Migrate the database
      command: flock {{ playbook_dir }}/hosts flock -w 20 {{ playbook_dir }}/hosts true
      timeout: 8
