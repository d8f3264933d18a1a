"""Hands pip's index settings to uv, which reads only its own. Where both are set, uv's win."""

from __future__ import annotations

import configparser
import contextlib
import os
import sys
import tomllib
import urllib.parse
from collections.abc import Iterator
from pathlib import Path
from typing import Any

_PROJECT_FILES = ("uv.toml", "pyproject.toml")
_PINS = {"override-dependencies", "constraint-dependencies", "exclude-dependencies"}
_SOURCES = {"index", "index-url", "extra-index-url", "find-links", "no-index"}


def uv_environment() -> dict[str, str]:
    """The settings go in the environment, because an index's address may hold a password."""
    pip, own = _pip_settings(), _uv_settings()
    added = {}
    if "default" not in own and pip.get("index-url"):
        added["UV_DEFAULT_INDEX"] = pip["index-url"]
    if extra := _existing(pip.get("extra-index-url", "")):
        added["UV_EXTRA_INDEX_URL"] = " ".join(extra)
        if not own:  # pip takes the best release of all its indexes; uv stops at the first
            added["UV_INDEX_STRATEGY"] = "unsafe-best-match"
    if links := _existing(pip.get("find-links", "")):
        added["UV_FIND_LINKS"] = ",".join(links)
    if trusted := pip.get("trusted-host", "").split():
        added["UV_INSECURE_HOST"] = " ".join(trusted)
    for option, variable in (("cert", "SSL_CERT_FILE"), ("client-cert", "SSL_CLIENT_CERT")):
        if pip.get(option):
            added[variable] = os.path.expanduser(pip[option])
    if pip.get("proxy"):
        added["ALL_PROXY"] = pip["proxy"]
    return {**added, **{name: value for name, value in os.environ.items() if value}}


def index_options() -> list[str]:
    """What uv has no variable for."""
    no_index = _pip_settings().get("no-index", "").lower() in ("1", "true", "yes", "on")
    return ["--no-index"] if no_index and not _uv_settings() else []


def working_folder() -> str | None:
    """uv takes settings from the project around its folder, whose pins are not meant for a stack.

    So it runs outside that project, unless the project also says where packages come from.
    """
    here = Path.cwd()
    paths = [folder / name for folder in (here, *here.parents) for name in _PROJECT_FILES]
    keys = {key for table in _read_tables(paths) for key in table}
    return "/" if keys & _PINS and not keys & _SOURCES else None


def _existing(locations: str) -> list[str]:
    """pip passes over a local index that is not there, where uv would fail."""
    kept = []
    for location in map(os.path.expanduser, locations.split()):
        url = urllib.parse.urlsplit(location)
        path = urllib.parse.unquote(url.path) if url.scheme else location
        if url.scheme not in ("", "file") or os.path.exists(path):
            kept.append(location)
    return kept


def _config_folders() -> list[Path]:
    """The weakest first; the last is the user's."""
    shared = (os.environ.get("XDG_CONFIG_DIRS") or "/etc/xdg").split(os.pathsep)
    return [*map(Path, shared), Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")]


def _pip_files() -> Iterator[Path]:
    """In pip's own order: a later file overrides an earlier."""
    named = os.environ.get("PIP_CONFIG_FILE")
    if named == os.devnull:
        return
    *shared, user = _config_folders()
    yield from (folder / "pip/pip.conf" for folder in shared)
    yield from (Path("/etc/pip.conf"), Path("/Library/Application Support/pip/pip.conf"))
    if not (named and os.path.exists(named)):
        yield Path.home() / ".pip/pip.conf"
        yield Path.home() / "Library/Application Support/pip/pip.conf"
        yield user / "pip/pip.conf"
    yield Path(sys.prefix, "pip.conf")
    if named:
        yield Path(named)


def _pip_settings() -> dict[str, str]:
    parser = configparser.RawConfigParser(strict=False)
    for path in _pip_files():
        with contextlib.suppress(configparser.Error, UnicodeError):
            parser.read(path)
    pairs = [
        pair for name in ("global", "install") if name in parser for pair in parser.items(name)
    ]
    pairs += [(name[4:], value) for name, value in os.environ.items() if name.startswith("PIP_")]
    return {name.lower().replace("_", "-"): value.strip() for name, value in pairs if value}


def _uv_tables() -> Iterator[dict[str, Any]]:
    if named := os.environ.get("UV_CONFIG_FILE"):
        paths = [Path(named)]
    elif os.environ.get("UV_NO_CONFIG", "").lower() in ("1", "true", "yes", "on"):
        paths = []
    else:
        paths = [folder / "uv/uv.toml" for folder in (Path("/etc"), *_config_folders())]
        for folder in (Path.cwd(), *Path.cwd().parents):
            paths += [folder / name for name in _PROJECT_FILES]
    return _read_tables(paths)


def _read_tables(paths: list[Path]) -> Iterator[dict[str, Any]]:
    for path in paths:
        try:
            table = tomllib.loads(path.read_text())
        except (OSError, ValueError):  # uv reports a broken file itself
            continue
        if path.name == "pyproject.toml":
            table = table.get("tool", {}).get("uv", {})
        yield from (table, table.get("pip", {}))


def _uv_settings() -> set[str]:
    """Whether uv has been given a `default` index, or any `other` say over indexes."""
    found = set()
    if os.environ.get("UV_DEFAULT_INDEX") or os.environ.get("UV_INDEX_URL"):
        found.add("default")
    if any(map(os.environ.get, ("UV_INDEX", "UV_EXTRA_INDEX_URL", "UV_INDEX_STRATEGY"))):
        found.add("other")
    for table in _uv_tables():
        if "index-url" in table or any(index.get("default") for index in table.get("index", ())):
            found.add("default")
        if table.keys() & {"index", "extra-index-url", "index-strategy"}:
            found.add("other")
    return found
