- name: Announce the proxy
  debug:
    msg: The proxy uses {{ mirror.host }}.
