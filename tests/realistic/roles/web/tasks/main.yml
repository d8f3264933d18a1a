- name: Set up each site
  include_tasks: site.yml
  loop: "{{ sites }}"
  loop_control: {loop_var: site}
- name: Publish the front page
  copy: {src: index.html, dest: "{{ root }}/srv/", mode: "0644"}
- name: Add the footer
  blockinfile: {path: "{{ root }}/srv/index.html", block: <p>Since 2020</p>}
- name: Rename the shop
  replace: {path: "{{ root }}/srv/index.html", regexp: Shop, replace: Store}
- name: List the settings
  find: {paths: "{{ root }}/etc", patterns: "*.conf"}
- name: Make a work folder
  tempfile: {state: directory, path: "{{ root }}"}
  register: work
- name: Pack the site
  command: tar cf {{ work.path }}/site.tar -C {{ root }}/srv index.html
- name: Unpack it
  unarchive: {src: "{{ work.path }}/site.tar", dest: "{{ work.path }}", remote_src: true}
- name: Remove the work folder
  file: {path: "{{ work.path }}", state: absent}
- name: Check from the database's side
  command: id -un
  delegate_to: db1
  changed_when: false
- name: Tell the controller
  command: echo deployed
  delegate_to: localhost
  become: false
  run_once: true
- name: Wait until the page is there
  shell: grep -c Store "$PAGE"
  environment: {PAGE: "{{ root }}/srv/index.html"}
  register: page
  until: page.rc == 0
