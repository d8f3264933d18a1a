- name: Check the platform
  assert: {that: "ansible_facts.system == 'Linux'"}
- name: Create the folders
  file: {path: "{{ root }}/{{ item }}", state: directory, mode: "0755"}
  loop: "{{ folders }}"
- name: Write the greeting
  template: {src: motd.j2, dest: "{{ root }}/etc/motd", mode: "0644"}
- name: Install the log rotation
  copy: {src: rotate.conf, dest: "{{ root }}/etc/rotate.conf", mode: "0644"}
  notify: Reload the logger
- name: Keep logs compressed
  lineinfile: {path: "{{ root }}/etc/rotate.conf", line: compress, backup: true}
- name: Look up the service account
  getent: {database: passwd, key: "@USER2@"}
- name: Keep the service account
  user: {name: "@USER2@", state: present}
- name: Read the kernel's version
  command: uname -r
  register: kernel
  changed_when: false
- name: Remember it
  set_fact: {kernel_series: "{{ kernel.stdout.split('.')[0] }}"}
- name: Note the time
  debug: {msg: "{{ ansible_facts.date_time.iso8601 }} ({{ ansible_facts.date_time.epoch }})"}
- name: Inspect the greeting
  stat: {path: "{{ root }}/etc/motd"}
  register: motd
- name: Show it
  debug: {var: motd}
- name: Group by system
  group_by: {key: "on_{{ ansible_facts.system }}"}
- name: Skip on Linux
  ping:
  when: ansible_facts.system != 'Linux'
