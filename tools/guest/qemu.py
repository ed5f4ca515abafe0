"""Boots a guest under software emulation, with no network, and runs one shell script in it."""
import os
import shlex
import shutil
import signal
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path
from typing import IO, Optional, Sequence

from tools.guest import debian, images

MACHINES = {
    "amd64": (["qemu-system-x86_64", "-M", "q35", "-cpu", "Nehalem"], "ttyS0"),
    "arm64": (["qemu-system-aarch64", "-M", "virt", "-cpu", "neoverse-n1"], "ttyAMA0"),
}
CPUS = ["-accel", "tcg,thread=multi", "-smp", os.environ.get("GUEST_CPUS", "2")]
# The guest's clock then counts a nanosecond for each instruction, whatever else the host does.
COUNTING_CPU = ["-accel", "tcg", "-smp", "1", "-icount", "shift=0,sleep=off"]
BROKEN = 125  # the guest gave no exit status
BOOT_SECONDS = 120
BOOTED = b"starting the job"  # init.sh writes this on the console


def make_initramfs(work: Path, kernel: Path, root: Path, job: str) -> None:
    tree = work / "initramfs-tree"
    shutil.copytree(kernel / "boot-modules", tree / "boot-modules")
    (tree / "bin").mkdir()
    shutil.copy(root / "tree/usr/bin/busybox", tree / "bin")
    (tree / "bin/sh").symlink_to("busybox")
    shutil.copy(Path(__file__).with_name("init.sh"), tree / "init")
    (tree / "job").write_text(job)
    names = "".join(f"{path.relative_to(tree)}\n" for path in sorted(tree.rglob("*")))
    with open(work / "initramfs", "wb") as archive:
        subprocess.run(["cpio", "-o", "--quiet", "-H", "newc", "-R", "0:0"], cwd=tree, check=True,
                       input=names.encode(), stdout=archive)


def qemu_command(work: Path, kernel: Path, root: Path, arch: str, processors: Sequence[str],
                 boot_arguments: str) -> list[str]:
    (program, *machine), console = MACHINES[arch]
    emulator = images.emulator()
    command = [
        *debian.tool_command(emulator, program),
        "-L", f"{emulator}/usr/share/qemu", "-L", f"{emulator}/usr/share/seabios",
        *machine, *processors, "-m", "2G", "-nodefaults",
        "-nic", "none", "-display", "none", "-no-reboot", "-serial", f"file:{work}/console",
        "-kernel", f"{kernel}/vmlinuz", "-initrd", f"{work}/initramfs", "-append",
        f"console={console} quiet panic=-1 oops=panic mitigations=off cryptomgr.notests "
        "init_on_alloc=0 audit=0 " + boot_arguments,
        "-chardev", "file,id=job,path=/dev/stdout", "-device", "virtio-serial-pci",
        "-device", "virtserialport,chardev=job"]
    for disk in (f"{root}/disk,snapshot=on", f"{kernel}/modules,readonly=on",
                 f"{work}/in,readonly=on", f"{work}/out"):
        command += ["-drive", f"if=virtio,format=raw,cache=unsafe,file={disk}"]
    return command


def emulate(command: Sequence[str], console: Path, log: IO[str], timeout: float) -> bool:
    """
    False for the emulator's own faults. In a rare boot, an assertion in QEMU's map of devices
    fails, or a CPU's timer stops, and the guest hangs before its job.
    """
    log.flush()
    # QEMU opens its stdout anew, which would truncate a file and fail on a socket.
    with subprocess.Popen("cat", stdin=subprocess.PIPE, stdout=log) as relay, \
            subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=relay.stdin) as guest:
        try:
            guest.wait(min(timeout, BOOT_SECONDS))
        except subprocess.TimeoutExpired:
            if BOOTED not in console.read_bytes():
                return False
            guest.wait(timeout - BOOT_SECONDS)
        finally:
            guest.kill()
        return guest.returncode != -signal.SIGABRT


def collect(work: Path, out: Optional[Path]) -> Optional[int]:
    """Copies the plain files and folders of the guest's /out, and returns the job's status."""
    status = None
    with tarfile.open(work / "out", "r:") as archive:
        for member in archive:
            content = archive.extractfile(member) if member.isfile() else None
            if content and member.name == "./.status":
                status = int(content.read())
            elif content and out and ".." not in Path(member.name).parts:
                path = out / member.name.lstrip("/")
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(content.read())
    return status


def run(name: str, script: str, files: Sequence[Path] = (), out: Optional[Path] = None,
        processors: Sequence[str] = CPUS, timeout: float = 600,
        boot_arguments: str = "", log: IO[str] = sys.stdout, packages: Sequence[str] = ()) -> int:
    """
    Returns the script's exit status; its output goes to `log`. It starts in a folder with this
    one's path, and `files` have the same paths there as here. `packages` join its root.
    """
    arch = images.KERNELS[name].arch
    kernel, root = images.kernel(name), images.root(arch, packages)
    here = shlex.quote(os.getcwd())
    with tempfile.TemporaryDirectory() as scratch:
        work = Path(scratch)
        make_initramfs(work, kernel, root, f"export SYNTHTRACE_GUEST={name}\n"
                       f"mkdir -p {here} && cd {here} || exit\n{script}\n")
        with tarfile.open(work / "in", "w") as archive:
            for path in files:
                archive.add(os.path.abspath(path))
        with open(work / "out", "wb") as disk:
            disk.truncate(4 << 30)
        command = qemu_command(work, kernel, root, arch, processors, boot_arguments)
        console = work / "console"
        try:
            if not emulate(command, console, log, timeout):
                print(f"the {name} guest failed to boot, so it boots once more", file=log)
                emulate(command, console, log, timeout)
            problem = "ended before its script did"
        except subprocess.TimeoutExpired:
            problem = f"was still running after {timeout:g} seconds"
        status = collect(work, out)
        if status is None:
            lines = console.read_text(errors="replace").splitlines() if console.exists() else []
            print(*lines[-60:], f"the {name} guest {problem}", sep="\n", file=log)
        return BROKEN if status is None else status
