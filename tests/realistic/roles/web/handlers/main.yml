- name: Reload the server
  shell: echo reload >> {{ root }}/log/server
