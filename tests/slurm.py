"""A Slurm cluster of one node, on a private network that has only a loopback device."""

import contextlib
import os
import subprocess
from pathlib import Path

from tests.support import LITCUDA, wait_for

SETTINGS = """\
ClusterName=test
SlurmctldHost=localhost
SlurmUser=root
AuthType=auth/none
CredType=cred/none
MpiDefault=none
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
MailProg=/bin/true
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
GresTypes=gpu
NodeName=localhost CPUs=2 Gres=gpu:1
PartitionName=all Nodes=localhost Default=YES
"""
# With no address but 127.0.0.1, getaddrinfo takes the host to have no IPv4.
START = """
hostname localhost
ip link set lo up
ip address add 127.0.0.2/8 dev lo
slurmctld -D &
slurmd -D &
wait
"""


class Cluster:
    def __init__(self, folder: Path, daemons: subprocess.Popen):
        self.environment = {"SLURM_CONF": str(folder / "slurm.conf")}
        self.enter = ["nsenter", f"--target={daemons.pid}", "--net", "--uts"]

    def call(self, *command, **options):
        command = [*self.enter, *map(str, command)]
        environment = os.environ | self.environment
        return subprocess.run(
            command, env=environment, capture_output=True, text=True, timeout=900, **options
        )

    def litcuda(self, *arguments, **options):
        """As on a login node, it cannot see the node's processes: only Slurm can end them."""
        apart = ["unshare", "--pid", "--kill-child", "--mount-proc", "sh", "-c", '"$@"; exit', "sh"]
        return self.call(*apart, *LITCUDA, *arguments, **options)

    def jobs(self):
        return self.call("squeue", "--noheader", check=True).stdout.splitlines()


@contextlib.contextmanager
def running_cluster(folder: Path):
    (folder / "slurm.conf").write_text(SETTINGS.format(folder=folder))
    (folder / "gres.conf").write_text("Name=gpu File=/dev/zero\n")
    (folder / "cgroup.conf").write_text("")
    # The daemons, and all that they start, end with `unshare`.
    apart = ["unshare", "--net", "--uts", "--pid", "--kill-child", "--mount-proc"]
    environment = os.environ | {"SLURM_CONF": str(folder / "slurm.conf")}
    log = folder / "daemons.log"
    with (
        log.open("w") as output,
        subprocess.Popen(
            [*apart, "sh", "-ec", START], env=environment, stdout=output, stderr=output
        ) as daemons,
    ):
        try:
            # Until then, `nsenter` would stay on the machine's own network.
            wait_for(lambda: "slurmctld" in log.read_text() or daemons.poll() is not None, 60)
            assert daemons.poll() is None, log.read_text()
            cluster = Cluster(folder, daemons)
            wait_for(lambda: cluster.call("sinfo", "-h", "-o", "%T").stdout == "idle\n", 60)
            yield cluster
        finally:
            daemons.kill()
