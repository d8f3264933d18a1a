- hosts: web1
  gather_facts: false
  tasks:
    - name: Set up the proxy
      include_tasks: tasks/proxy.yml
      tags: proxy
