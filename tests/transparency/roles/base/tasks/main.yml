- name: In a role
  mark: {text: "{{ base_word }}"}
  notify: From a role
