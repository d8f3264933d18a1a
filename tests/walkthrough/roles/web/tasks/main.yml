- name: Write the configuration
  ansible.builtin.lineinfile:
    path: "{{ web_config }}"
    line: "{{ app_nmae }}:{{ app_port }}"
    create: true
