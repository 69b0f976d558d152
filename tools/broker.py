"""A test broker: Mosquitto on loopback."""

import os
import shutil
import socket
import subprocess
import time
from pathlib import Path

from camera import free_port

HOW_TO_GET = (
    "mosquitto is not on the PATH; get it with "
    "`micromamba create -y -p .tools/mosquitto -c conda-forge mosquitto`"
)


def find_program(name: str = "mosquitto") -> str | None:
    local = Path(__file__).resolve().parent.parent / ".tools/mosquitto"
    path = os.pathsep.join([f"{local}/sbin", f"{local}/bin", os.environ["PATH"], "/usr/sbin"])
    return shutil.which(name, path=path)


class Mosquitto:
    """It forgets everything when it is stopped."""

    def __init__(self, folder: Path) -> None:
        self.port, self._folder = free_port(), folder
        self.url = f"mqtt://127.0.0.1:{self.port}"
        self.process: subprocess.Popen | None = None

    def start(self, login: tuple[str, str] | None = None, certificate: Path | None = None) -> None:
        program, hasher = find_program(), find_program("mosquitto_passwd")
        if not (program and hasher):
            raise RuntimeError(HOW_TO_GET)
        # As root it would otherwise become a user who cannot read the folder.
        lines = ["user root", f"listener {self.port} 127.0.0.1", "max_queued_messages 0"]
        lines.append(f"allow_anonymous {'false' if login else 'true'}")
        if login:
            passwords = self._folder / "passwords"
            subprocess.run([hasher, "-c", "-b", passwords, *login], check=True)
            lines.append(f"password_file {passwords}")
        if certificate:
            lines += [f"certfile {certificate}", f"keyfile {certificate.with_suffix('.key')}"]
        (config := self._folder / "mosquitto.conf").write_text("\n".join(lines) + "\n")
        self.process = subprocess.Popen([program, "-c", config], stderr=subprocess.DEVNULL)
        while not self._listens():
            if self.process.poll() is not None:
                raise RuntimeError("mosquitto did not start")
            time.sleep(0.02)

    def stop(self) -> None:
        if self.process:
            self.process.kill()
            self.process.wait()

    def _listens(self) -> bool:
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0
