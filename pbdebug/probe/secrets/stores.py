"""The lookups and modules that fetch secrets, in ansible-core and the collections of Ansible 12."""

from __future__ import annotations

import re
from typing import Any

#: By the last part of the name. What they give is secret.
_LOOKUPS = re.compile(
    r"password|unvault|passwordstore|keyring|lastpass|bitwarden\w*|onepassword\w*|credstash|dsv|tss"
    r"|cyberarkpassword|conjur_variable|sops|laps_password|github_app_access_token|hashi_vault"
    r"|vault_(?:read|write|login|token_create|kv[12]_get)|aws_secret|secretsmanager_secret|aws_ssm"
    r"|ssm_parameter|azure_keyvault_secret|gcp_secret_manager"
)
_MAKERS = ("github_app_access_token", "vault_login", "vault_token_create", "vault_write")
#: Module to the keys of its result that hold secrets, where their own names do not say so.
_MODULES = {
    "azure_rm_akscredentials_info": ("cluster_credentials",),
    "azure_rm_keyvaultsecuritydomain": ("security_domain",),
    "azure_rm_openshiftmanagedclusterkubeconfig_info": ("kubeconfig",),
    "gcp_secret_manager": ("value",),
    "keycloak_clientsecret_info": ("clientsecret_info",),
    "keycloak_clientsecret_regenerate": ("end_state",),
    "load_vars": ("ansible_facts",),  # community.sops
    "onepassword_info": ("onepassword",),
    "vault_database_static_role_get_credentials": ("data",),
    "vault_kv1_get": ("secret",),
    "vault_kv2_get": ("secret",),
    "vault_read": ("data",),
    "vault_write": ("data",),
}
#: What a command, `slurp`, `uri` or `pause` has fetched.
FETCHED = ("stdout", "content", "user_input", "value")
#: In what a store gives, these say when and how, and not what.
_BOOKKEEPING = re.compile(
    r"request_id|lease_\w+|\w+_time|version|renewable|destroyed|mount_type|type|warnings|ttl"
)


def is_lookup(name: str) -> bool:
    return bool(_LOOKUPS.fullmatch(name.rpartition(".")[2]))


def only_fetches(name: str, terms: Any) -> bool:
    """Whether the lookup gives the same secret again, until someone changes that in its store."""
    short = name.rpartition(".")[2]
    if short == "password":  # it keeps what it makes in the file that it is given
        return not any(str(each).startswith("/dev/null") for each in terms)
    return is_lookup(name) and short not in _MAKERS


def secret_keys(module: str) -> tuple[str, ...]:
    return _MODULES.get(module.rpartition(".")[2], ())


def is_bookkeeping(key: str) -> bool:
    return bool(_BOOKKEEPING.fullmatch(key))
