- name: Create the application folder
  ansible.builtin.command:
    cmd: mkdir {{ app_root }}

- name: Check that the port is unprivileged
  ansible.builtin.assert:
    that: app_port > 1023
    fail_msg: Port {{ app_port }} needs root
