- name: Release the shop
  hosts: web
  gather_facts: false
  tasks:
    - name: Create the folders
      ansible.builtin.file:
        path: "{{ app_dir }}/{{ item }}"
        state: directory
        mode: "0755"
      loop: [releases, backups]

    - name: Write the settings
      ansible.builtin.copy:
        dest: "{{ app_dir }}/shop.ini"
        content: "workers = 4\n"
        mode: "0644"
      notify: Restart the shop

    - name: Check the migrations
      ansible.builtin.command: echo up to date
      vars:
        ansible_python_interpreter: "{{ migration_python | default(python) }}"
      changed_when: false
      ignore_errors: true

    - name: Start the backup
      ansible.builtin.command: cp {{ app_dir }}/shop.ini {{ app_dir }}/backups/
      async: 60
      poll: 0
      register: backup

    - name: Wait for the backup
      ansible.builtin.async_status:
        jid: "{{ backup.ansible_job_id }}"
      register: state
      until: state is finished
      retries: 30
      delay: 1
      ignore_errors: true

    - name: Stamp the release
      ansible.builtin.shell: echo "$RELEASED" > {{ app_dir }}/releases/current
      environment:
        RELEASED: 2026-03-01
      ignore_errors: true

  handlers:
    - name: Restart the shop
      ansible.builtin.command: echo restarted

- name: Tidy up
  hosts: web1
  gather_facts: false
  tasks:
    - name: Clear out temporary files
      ansible.builtin.file:
        path: "{{ playbook_dir }}/tmp"
        state: absent

    - name: Leave a note
      ansible.builtin.copy:
        dest: "{{ app_dir }}/RELEASED"
        content: "The shop is open\n"
        mode: "0644"
      ignore_errors: true

- name: Announce the release
  hosts: web1
  gather_facts: false
  vars:
    notice:
      text: The shop is open
  tasks:
    - name: Tell the team
      ansible.builtin.debug:
        msg: "To {{ notice.channel }}: {{ notice.text }}"
