- name: In a dependency
  debug: {msg: extra}
