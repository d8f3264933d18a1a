#!/usr/bin/python
from ansible.module_utils.basic import AnsibleModule

module = AnsibleModule({"text": {"required": True}}, supports_check_mode=True)
if not module.check_mode:
    with open("@SCRATCH@/effects", "a") as effects:
        effects.write(module.params["text"] + "\n")
module.exit_json(changed=True)
