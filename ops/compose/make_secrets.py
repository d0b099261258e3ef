"""Makes the secrets of docker-compose.yml that do not exist yet, in the folders under the one given.

Each folder is a volume that only the containers which need it get. They run as different users, so it is
the mount that keeps a secret, and not the file's mode.
"""

import secrets
import sys
from pathlib import Path

# By folder: the file of the secret itself, and the files that hold it in the form that a service reads.
FORMS = {
    "nats": ("token", {}),
    "postgres": ("password", {"url": "postgresql://moorage:{}@postgres:5432/moorage"}),
    "api": ("token", {"tokens": "admin:{}"}),
    "executor": ("token", {"tokens": "executor:{}"}),
    "metrics": ("token", {}),
}


def write(file: Path, text: str) -> None:
    draft = file.with_suffix(".new")
    draft.write_text(text)
    draft.chmod(0o644)
    draft.replace(file)


def main(root: Path) -> None:
    for folder, (name, forms) in FORMS.items():
        if not (file := root / folder / name).exists():
            write(file, secrets.token_hex(24))
        for derived, form in forms.items():
            write(file.with_name(derived), form.format(file.read_text().strip()))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
