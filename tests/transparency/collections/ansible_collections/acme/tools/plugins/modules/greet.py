#!/usr/bin/python
from ansible.module_utils.basic import AnsibleModule

module = AnsibleModule({"name": {"required": True}}, supports_check_mode=True)
module.exit_json(changed=False, greeting="hello " + module.params["name"])
