"""Starts a one-node Slurm in the current folder, and prints its rate of short jobs or srun's latencies.

It needs namespaces of its own: for the host name, for a network with only lo, and for its daemons' PIDs.
"""

import os
import socket
import subprocess
import sys
import time
from pathlib import Path

# The quickest of the settings tried, from Slurm's guide to high throughput. Its example for large clusters
# (batch_sched_delay=20, sched_min_interval=2000000) is over ten times slower on one node.
_CONFIGURATION = """\
ClusterName=bench
SlurmctldHost=localhost(127.0.0.1)
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=root
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
SlurmctldLogFile={folder}/slurmctld.log
SlurmdLogFile={folder}/slurmd.log
SlurmctldDebug=error
SlurmdDebug=error
SlurmdParameters=config_overrides
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerType=sched/builtin
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0,default_queue_depth={depth}
PriorityType=priority/basic
ProctrackType=proctrack/pgid
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
AccountingStorageType=accounting_storage/none
JobAcctGatherType=jobacct_gather/none
JobCompType=jobcomp/none
MinJobAge=2
MaxArraySize=10000
NodeName=node NodeAddr=127.0.0.1 CPUs={slots}
PartitionName=all Nodes=node Default=YES State=UP
"""
_POLL_SECONDS = 0.25
_START_SECONDS = 60


def main(prefix: str, slots: str, measure: str, count: str, seconds: str) -> None:
    if [name for _, name in socket.if_nameindex()] != ["lo"] or os.getpid() != 1:
        sys.exit("Slurm must run in namespaces of its own, with no network but lo.")
    os.environ["PATH"] = f"{prefix}/bin:{prefix}/sbin:{os.defpath}"
    socket.sethostname("localhost")  # srun looks it up.
    _start(Path.cwd(), int(slots))
    # It waits for the node to join, which must not be timed.
    _output("srun", "/bin/true")
    if measure == "rate":
        print(_rate(int(count), float(seconds)))
    else:
        print(*(_latency(float(seconds)) for _ in range(int(count))))


def _start(folder: Path, slots: int) -> None:
    configuration, key = folder / "slurm.conf", folder / "munge.key"
    configuration.write_text(_CONFIGURATION.format(folder=folder, slots=slots, depth=max(100, slots)))
    os.environ["SLURM_CONF"] = str(configuration)
    key.touch(0o600)
    key.write_bytes(os.urandom(128))
    for name in ("state", "spool"):
        (folder / name).mkdir()
    files = [f"--{kind}-file={folder}/munge.{kind}" for kind in ("key", "pid", "seed", "log")]
    # Each returns once it is a daemon. munged must be forced to accept a folder that only root can enter.
    _output("munged", "--force", "--num-threads=10", f"--socket={folder}/munge.socket", *files)
    _output("slurmctld")
    _output("slurmd", "-N", "node")


def _rate(count: int, most_seconds: float) -> float:
    # The script's interpreter is the whole job, which spares Slurm a shell.
    Path("job").write_text("#!/bin/true\n")
    started, left = time.perf_counter(), count
    _output("sbatch", f"--array=1-{count}", "--output=/dev/null", "job")
    while left and time.perf_counter() - started < most_seconds:
        time.sleep(_POLL_SECONDS)
        left = len(_output("squeue", "--noheader", "--array", "--states=PD,R", "--format=%K").split())
    seconds = time.perf_counter() - started
    if failed := _output("squeue", "--noheader", "--states=F,NF,CA", "--format=%i"):
        sys.exit(f"Some of Slurm's jobs failed: {failed[:200]}")
    return (count - left) / seconds


def _latency(pause_seconds: float) -> float:
    time.sleep(pause_seconds)
    submitted_ns = time.time_ns()
    return (int(_output("srun", "date", "+%s%N")) - submitted_ns) / 1e9


def _output(*command: str) -> str:
    return subprocess.check_output(command, stdin=subprocess.DEVNULL, text=True, timeout=_START_SECONDS)


if __name__ == "__main__":
    main(*sys.argv[1:])
