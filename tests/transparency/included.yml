- name: Included
  debug: {msg: "{{ item | default('static') }}"}
