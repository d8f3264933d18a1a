- name: Make the folder
  file:
    path: "{{ out }}"
    state: directory

- name: Write the mirror list
  template:
    src: list.j2
    dest: "{{ out }}/mirror.list"
