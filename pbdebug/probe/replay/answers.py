"""How an action ended, as JSON from which it can end the same way again."""

from __future__ import annotations

import os
from typing import Any

from ansible import errors

from .. import compat
from ..secrets import values

Answer = dict[str, Any]
#: The key under which recordings hold them, also inside what --resume-key has encrypted.
SIDE_EFFECTS = "asides"
_BLANKED = "VALUE_SPECIFIED_IN_NO_LOG_PARAMETER"
_TEXTS = ("stdout", "stderr")
_RAISED = ("AnsibleConnectionFailure", "AnsibleActionSkip", "AnsibleActionFail", "AnsibleError")


def of_result(result: Any, whole: bool) -> Answer:
    """`whole` keeps the echoed arguments, which only a loop's items pass on to `register`."""
    data = dict(result)
    split = [
        k
        for k in _TEXTS
        if isinstance(data.get(k), str) and data.get(k + "_lines") == data[k].splitlines()
    ]
    for key in split:
        del data[key + "_lines"]
    if not whole and isinstance(data.get("invocation"), dict):
        echoed = data.pop("invocation").get("module_args")
        # These say which arguments are secret.
        if (
            blanked := {k: v for k, v in echoed.items() if v == _BLANKED}
            if isinstance(echoed, dict)
            else {}
        ):
            data["invocation"] = {"module_args": blanked}
    data = values.plain(data, reveal=True)
    if data.get("deprecations"):
        data["deprecations"] = [each for each in data["deprecations"] if isinstance(each, dict)]
    # Over a local connection the facts hold the controller's environment. It is read again instead.
    facts = data.get("ansible_facts")
    seen = facts.get("ansible_env") if isinstance(facts, dict) else None
    ours = [k for k, v in seen.items() if values.is_private(k, v)] if isinstance(seen, dict) else []
    for name in ours:
        del facts["ansible_env"][name]
    return {"result": data, "split": split, "environment": ours}


def of_error(error: Exception) -> Answer:
    names = [cls.__name__ for cls in type(error).__mro__]
    given = getattr(error, "_result", None) or vars(error).get("result")
    return {
        "raised": next((name for name in _RAISED if name in names), "AnsibleError"),
        "message": str(error),
        "result": values.plain(given, reveal=True) if isinstance(given, dict) else {},
    }


def give(answer: Answer, action: Any) -> Any:
    data = dict(answer["result"])
    if kind := answer.get("raised"):
        more = {"result": compat.untrusted(data)} if "Action" in kind else {}
        raise getattr(errors, kind if kind in _RAISED else "AnsibleError")(
            answer["message"], **more
        )
    data.update({key + "_lines": data[key].splitlines() for key in answer["split"]})
    if answer["environment"]:
        ours = {name: os.environ[name] for name in answer["environment"] if name in os.environ}
        facts = data["ansible_facts"]
        data["ansible_facts"] = {**facts, "ansible_env": {**facts["ansible_env"], **ours}}
    for method, args, kwargs in answer.get(SIDE_EFFECTS, ()):
        compat.repeat_side_effect(action, method, args, kwargs)
    return compat.untrusted(data)


def left_nothing(answer: Answer, module: str) -> str:
    """The file that a `fetch` put on the controller, if that has gone."""
    path = answer["result"].get("dest") if module == "fetch" else None
    return path if isinstance(path, str) and not os.path.exists(path) else ""
