"""Sorts the hosts that have failed one task by what went wrong on them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

from pbdebug.model import Group, HostSet, failed
from pbdebug.model.failures import without_host
from pbdebug.store.summary import Summary


class FailureGroup(NamedTuple):
    side: int
    status: str
    hosts: HostSet


def addresses(variables: Mapping[str, Any]) -> list[str]:
    """Whatever else a message may call a host by."""
    facts = variables.get("ansible_facts")
    known = {**variables, **{f"ansible_{k}": v for k, v in dict(facts or {}).items()}}
    found = [known.get(f"ansible_{name}") for name in ("host", "ssh_host", "hostname", "fqdn")]
    for name in ("ansible_all_ipv4_addresses", "ansible_all_ipv6_addresses"):
        found += known[name] if isinstance(known.get(name), list) else []
    port = known.get("ansible_port")
    return [*(each for each in found if isinstance(each, str)), f"port {port}", f"]:{port}"]


def _alike(said: Mapping[int, str], names: Callable[[int], list[str]]) -> dict[int, str]:
    if len(set(said.values())) == 1:
        return dict(said)
    return {host: without_host(text, names(host)) for host, text in said.items()}


def of_step(
    summary: Summary,
    step: int,
    messages: Callable[[int, HostSet], Mapping[int, str]],
    addresses_of: Callable[[int], list[str]],
) -> Iterator[FailureGroup]:
    """The largest first. `messages` takes a side. Addresses are slow to read, so names are tried first."""

    def names(host: int) -> list[str]:
        name = summary.hosts[host]
        return [name] if name[:1].isdigit() else [name, name.partition(".")[0]]

    broken: dict[tuple[int, str], int] = defaultdict(int)
    for group in summary.groups(step):
        for side, status in enumerate(group.statuses):
            if status and failed(status):
                broken[side, status] |= group.hosts
    for (side, status), bits in sorted(broken.items()):
        said, alike = messages(side, HostSet(bits)), defaultdict[str, int](int)
        texts = _alike(said, names)
        if len(set(texts.values())) > 1:
            texts = _alike(said, lambda host: names(host) + addresses_of(host))
        for host, text in texts.items():
            alike[text] |= 1 << host
        for hosts in sorted(map(HostSet, alike.values()), key=lambda h: (-len(h), h.first)):
            yield FailureGroup(side, status, hosts)


def split(groups: list[Group], failures: list[FailureGroup]) -> list[Group]:
    """With a group for each reason, where hosts of one group have failed for several."""
    for failure in failures:
        groups = [
            group._replace(hosts=HostSet(hosts))
            for group in groups
            for hosts in (group.hosts & failure.hosts, group.hosts & ~failure.hosts)
            if hosts
        ]
    return groups
