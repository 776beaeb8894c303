"""A real slurmctld for tests, with no slurmd.

It listens on every address and trusts anyone, so `run` gives it a network namespace of its own, and runs
this file there to start it, run the commands, and end it.
"""

import getpass
import json
import os
import shutil
import socket
import subprocess
import sys
import time

PATH = f"{os.environ.get('PATH', '')}:/usr/sbin:/sbin"
SETTINGS = """
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmctldPort=16817
SlurmUser={user}
AuthType=auth/none
CredType=cred/none
StateSaveLocation={folder}/state
SlurmctldPidFile={folder}/pid
MailProg=/bin/true
SuspendProgram=/bin/true
ResumeProgram=/bin/true
SuspendTime=86400
ResumeTimeout=7200
PrivateData=cloud
SchedulerParameters=batch_sched_delay=0
NodeName=DEFAULT State=CLOUD
"""


def _unshare():
    return ["unshare", "-n"] if os.geteuid() == 0 else ["unshare", "-cn", "--keep-caps"]


def why_not():
    """Why no controller can be started here, or None."""
    for program in ("slurmctld", "sbatch", "scontrol", "unshare", "ip"):
        if not shutil.which(program, path=PATH):
            return f"{program} is not installed"
    if subprocess.run([*_unshare(), "true"], capture_output=True, env={"PATH": PATH}).returncode:
        return "a network namespace cannot be made"
    return None


def run(folder, conf, commands, lua=None):
    """Start a controller for the site in `conf`. Return each command's exit code, output and errors."""
    (folder / "state").mkdir()
    text = (
        SETTINGS.format(user=getpass.getuser(), folder=folder) + "JobSubmitPlugins=lua\n" * bool(lua) + conf
    )
    (folder / "slurm.conf").write_text(text)
    (folder / "job_submit.lua").write_text(lua or "")
    done = subprocess.run(
        [*_unshare(), sys.executable, __file__],
        input=json.dumps(commands),
        env={"PATH": PATH, "SLURM_CONF": str(folder / "slurm.conf")},
        cwd=folder,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr + (folder / "log").read_text()
    return json.loads(done.stdout)


def _answer(words):
    done = subprocess.run(words, capture_output=True, text=True, timeout=30)
    return done.returncode, done.stdout, done.stderr


def _listens():
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", 16817)) == 0


def _serve(commands):
    with open("log", "w") as log:
        assert (
            os.readlink("/proc/self/ns/net")
            != _answer(["readlink", f"/proc/{os.getppid()}/ns/net"])[1].strip()
        )
        subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
        # With 127.0.0.1 alone, Slurm resolves no name.
        subprocess.run(["ip", "address", "add", "127.0.0.2/8", "dev", "lo"], check=True)
        daemon = subprocess.Popen(["slurmctld", "-D", "-c"], stdin=subprocess.DEVNULL, stdout=log, stderr=log)
    try:
        deadline = time.monotonic() + 60
        while not _listens():
            assert daemon.poll() is None
            assert time.monotonic() < deadline
            time.sleep(0.05)
        return [_answer(words) for words in commands]
    finally:
        daemon.kill()  # 22.05 can hang on a SIGTERM that comes soon after it starts.
        daemon.wait()


if __name__ == "__main__":
    print(json.dumps(_serve(json.load(sys.stdin))))
