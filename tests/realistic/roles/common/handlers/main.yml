- name: Reload the logger
  command: touch {{ root }}/log/reloaded
