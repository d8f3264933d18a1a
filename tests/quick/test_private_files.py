"""--worker sends a file that holds credentials only if the project needs it."""

from pathlib import Path

from pbdebug.runners.workers import private_files

FILES = {
    "site.yml": "- hosts: all\n  vars: {password: x}\n  # see .env\n  vars_files: [vault.yml]\n",
    "ansible.cfg": "[defaults]\nvault_password_file = .vault_pass\n",
    "inventory.yml": "all: {vars: {ansible_ssh_private_key_file: keys/deploy}}\n",
    "vault.yml": "$ANSIBLE_VAULT;1.1;AES256\n",
    ".gitignore": ".env\nvault-password.txt\n",
    "README.md": "Put it in vault-password.txt",
    "bypass.sh": "",
    ".env": "",
    "password": "",
    "vault-password.txt": "",
    ".aws/config": "",
    "keys/old": "-----BEGIN OPENSSH PRIVATE KEY-----\n",
    "own": "-----BEGIN PRIVATE KEY-----\n",
    ".vault_pass": "",
    "become.pw": "",
    "keys/deploy": "-----BEGIN OPENSSH PRIVATE KEY-----\n",
    "roles/web/files/site.key": "",
}


def test_only_what_is_named_goes(tmp_path):
    for name, text in FILES.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    arguments = ["site.yml", "--become-password-file", "become.pw", "-e", "k=own"]
    found = private_files.sort(tmp_path, list(map(Path, FILES)), arguments, tmp_path / "own")
    assert set(map(str, found.sent)) == set(list(FILES)[-4:])
    assert set(map(str, found.kept)) == set(list(FILES)[-10:-4])
