- name: Write the configuration
  ansible.builtin.copy:
    dest: "{{ web_config }}"
    content: "{{ app_nmae }}:{{ app_port }}"
    mode: "0644"
