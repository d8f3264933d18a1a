- hosts: web
  gather_facts: false
  roles: [apt]
