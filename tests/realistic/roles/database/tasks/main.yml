- name: Give the data folder to its account
  file: {path: "{{ root }}/data", state: directory, owner: "@USER2@", mode: "0755"}
  become: true
- name: Configure the database
  template: {src: db.conf.j2, dest: "{{ root }}/etc/db.conf", mode: "0644", validate: "test -s %s"}
  become: true
  notify: Restart the database
- name: Initialise it
  command: {cmd: "touch {{ root }}/data/VERSION", creates: "{{ root }}/data/VERSION"}
  become: true
  become_user: "@USER2@"
  register: initialised
- name: Say so
  debug: {msg: A new database}
  when: initialised is changed
- name: Apply the schema
  script: schema.sh 3
- meta: flush_handlers
- name: Wait for it
  wait_for: {path: "{{ root }}/data/VERSION"}
- name: Check that ssh still listens
  wait_for: {port: "{{ ansible_port }}", host: 127.0.0.1}
- name: Take a backup
  command: echo backed up
  async: 60
  poll: 1
- name: Read the settings back
  slurp: {src: "{{ root }}/etc/db.conf"}
- name: Keep a copy on the controller
  fetch: {src: "{{ root }}/etc/db.conf", dest: "@SCRATCH@/copies/"}
- block:
    - name: Try the optional extension
      command: /bin/false
  rescue:
    - name: Do without
      debug: {msg: no extension}
- name: Ask the shell
  raw: echo ready
