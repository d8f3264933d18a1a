- name: Create the data folders
  ansible.builtin.command:
    cmd: mkdir {{ app_root }}/{{ storage_folders[item] }}
  loop: [logs, cache, uploads]
