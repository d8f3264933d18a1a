"""Loads and runs the playbooks in tests/cases."""

import json

import lab

FOLDER = lab.ROOT / "tests/cases"
SPECS = {
    path.parent.name: json.loads(path.read_text()) for path in sorted(FOLDER.glob("*/case.json"))
}


def load(project, name):
    project.copy(FOLDER / name)
    spec = json.loads((project.dir / "case.json").read_text())
    # What the cases were reproduced with.
    env = {
        **project.env,
        "ANSIBLE_HOST_KEY_CHECKING": "False",
        "ANSIBLE_SSH_COMMON_ARGS": None,
        "ANSIBLE_SSH_ARGS": project.fill("-F @SSH_CONFIG@"),
        "ANSIBLE_REMOTE_TMP": f"{project.scratch}/tmp-$USER",
        "ANSIBLE_TIMEOUT": "90",
        **spec["env"],
    }
    project.env = {name: value for name, value in env.items() if value is not None}
    project.stack = spec["stack"]
    return spec


def record_both(project, *arguments):
    recordings = [project.root / f"{engine}.pbd" for engine in ("vanilla", "mitogen")]
    for recording in recordings:
        project.reset_hosts()
        recording.unlink(missing_ok=True)  # pbdebug would refuse to overwrite it
        project.run(
            *arguments, "--compare", "off", "--engine", recording.stem, "--record", recording
        )
    return recordings


def run(project, spec, mode, *more):
    project.reset_hosts()
    if mode == "diff":
        return project.pbdebug("diff", *record_both(project, *spec["args"]), "--format", "json")
    compare, _, engine = mode.partition("-")
    return project.run(
        *spec["args"], "--compare", compare, *(["--engine", engine] if engine else []), *more
    )
