out: "{{ playbook_dir }}/out/{{ inventory_hostname }}"
mirror:
  host: mirror.example.org
