from ansible.plugins.action import ActionBase


class ActionModule(ActionBase):
    def run(self, tmp=None, task_vars=None):
        super().run(tmp, task_vars)
        with open("@SCRATCH@/effects", "a") as effects:
            effects.write("action\n")
        self._low_level_execute_command("echo command >> @SCRATCH@/effects")
        return self._execute_module("acme.tools.greet", {"name": "relay"}, task_vars=task_vars)
