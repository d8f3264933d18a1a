- name: From a role
  mark: {text: role-handler}
