- hosts: web1
  gather_facts: false
  tasks:
    - name: Announce the release
      command: printenv RELEASED
      environment:
        RELEASED: 2026-03-01
