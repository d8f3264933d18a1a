"""Hooks on what Ansible reads: files, tasks, roles and the vault."""

from __future__ import annotations

import os
from typing import Any

from ..context import run
from ..dispatch import tell
from .patching import hook
from .variables import merging

_LOADER = "ansible.parsing.dataloader:DataLoader"


@hook(_LOADER + ".load_from_file", "variables", "Know which file a task or variable is from")
def _load_file(original: Any, loader: Any, file_name: Any, *args: Any, **kwargs: Any) -> Any:
    data = original(loader, file_name, *args, **kwargs)
    path = os.fsdecode(loader.path_dwim(file_name))
    if merging.merge:
        merging.files.append((path, data))
    tell.file_loaded(path, data, loader)
    return data


@hook(_LOADER + ".load", "masking", "Learn the secrets in a file")
def _load(original: Any, *args: Any, **kwargs: Any) -> Any:
    tell.data_parsed(data := original(*args, **kwargs))
    return data


@hook("ansible.playbook.task:Task.load_data", "masking", "Learn the secrets in a task")
def _load_task(original: Any, *args: Any, **kwargs: Any) -> Any:
    tell.task_loaded(task := original(*args, **kwargs))
    return task


@hook("ansible.playbook.role:Role._load_role_data", "variables", "Find each role's variables")
def _load_role(original: Any, role: Any, *args: Any, **kwargs: Any) -> Any:
    tell.role_loading(role)
    return original(role, *args, **kwargs)


@hook("ansible.parsing.vault:VaultLib.decrypt_and_get_vault_id", "masking", "Learn vault values")
def _decrypt(original: Any, *args: Any, **kwargs: Any) -> Any:
    decrypted = original(*args, **kwargs)
    tell.decrypted(bytes(decrypted[0]), bytes(decrypted[2].bytes))
    return decrypted


@hook(
    "ansible.module_utils._internal._secrets:SecretMasker.register_secret_texts",
    "masking",
    "Learn the secrets that Ansible registers, from 2.22",
    optional=True,
)
def _register(original: Any, registry: Any, secrets: Any) -> Any:
    answer = original(registry, secrets := list(secrets))
    tell.secrets_registered(secrets)
    return answer


@hook(
    "ansible.parsing.dataloader:DataLoader._get_file_contents",
    "trial",
    "Give a patched file's text, only in a trial",
    wanted=lambda: bool(run.settings["overlay"]),
)
def _contents(original: Any, loader: Any, file_name: Any) -> Any:
    data, *rest = original(loader, file_name)
    patched = run.settings["overlay"].get(os.path.realpath(loader.path_dwim(file_name)))
    if patched is None:
        return (data, *rest)
    return (patched.encode("utf-8", "surrogateescape"), *rest)
