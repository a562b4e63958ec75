"""The bench tree, as a pyinfra deploy."""

from pathlib import Path

from pyinfra import host
from pyinfra.facts.files import File
from pyinfra.operations import apt, files, server

TEMPLATE = Path(__file__).resolve().with_name("app.conf.j2")

apt.packages(packages=["openssh-server", "sudo", "tar"])
server.group(group="operators")
for name in ["ada", "bo", "cy", "di"]:
    server.user(user=name, shell="/bin/sh", groups=["operators"])

for number in range(20):
    folder = f"/srv/site/app{number}"
    settings, ready = f"{folder}/app.conf", f"{folder}/.ready"
    files.directory(path=folder, group="operators", mode="750")
    files.template(
        src=str(TEMPLATE),
        dest=settings,
        mode="640",
        app=f"app{number}",
        port=8000 + number,
    )
    files.link(path=f"{folder}/current.conf", target=settings)
    if host.get_fact(File, path=ready) is None:
        server.shell(commands=[f"touch {ready}"])
