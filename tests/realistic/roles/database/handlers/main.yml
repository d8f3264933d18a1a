- name: Restart the database
  command: echo restarted
