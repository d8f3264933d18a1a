- name: Fatal
  hosts: all
  gather_facts: false
  any_errors_fatal: true
  tasks:
    - name: One host ends it for all
      fail:
      when: inventory_hostname == 'b'
    - name: Never
      mark: {text: never}
