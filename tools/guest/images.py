"""The guests: their kernels, and the small Debian root that each architecture runs."""
import compileall
import lzma
import os
import platform
import py_compile
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple, Sequence

from tools.guest.debian import Archive, cached, fetch_tool, output


class Kernel(NamedTuple):
    release: str
    arch: str
    package: str


KERNELS = {
    "5.10": Kernel("bullseye", "amd64", "linux-image-cloud-amd64"),
    "6.1": Kernel("bookworm", "amd64", "linux-image-cloud-amd64"),
    "6.12": Kernel("trixie", "amd64", "linux-image-cloud-amd64"),
    "rt-5.10": Kernel("bullseye", "amd64", "linux-image-rt-amd64"),
    "rt-6.1": Kernel("bookworm", "amd64", "linux-image-rt-amd64"),
    "arm64-5.10": Kernel("bullseye", "arm64", "linux-image-cloud-arm64"),
    "arm64": Kernel("bookworm", "arm64", "linux-image-cloud-arm64"),
    "arm64-16k": Kernel("trixie", "arm64", "linux-image-arm64-16k"),
}
BOOT_MODULES = ["virtio_pci", "virtio_blk", "virtio_console", "ext4", "crc32c"]

# The -dev packages make the root a sysroot for the cross build too.
ROOT_PACKAGES = """
    bash binutils busybox-static coreutils dash diffutils findutils grep gzip kmod libc-bin
    libcap2-bin linux-perf mawk mount procps python3-pytest python3-pytest-timeout sed systemd
    tar util-linux libbpf-dev libc6-dev libdw-dev libelf-dev libgcc-12-dev libiberty-dev libstdc++6
    libzstd-dev zlib1g-dev libbz2-dev liblzma-dev libdeflate-dev libcmocka-dev libncurses-dev
    libarchive-dev libcurl4-openssl-dev libstdc++-12-dev init-system-helpers perl-base""".split()
ROOT_VERSION = 8  # raise it when the root's contents change, so that caches are filled again


def system_tool(name: str) -> str:
    return shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin:/sbin") or name


def make_disk(tree: Path, disk: Path, size: str) -> None:
    disk.touch()
    output(system_tool("mke2fs"), "-qt", "ext4", "-O", "^has_journal", "-E", "root_owner=0:0",
           "-d", str(tree), str(disk), size)


def merge_usr(tree: Path) -> None:
    """Gives the layout that an installed system has, with no link that leads out of the tree."""
    for name in "bin", "sbin", "lib", "lib32", "lib64":
        if (tree / name).is_dir() and not (tree / name).is_symlink():
            output("cp", "-alf", str(tree / name), str(tree / "usr"))
            shutil.rmtree(tree / name)
        if (tree / "usr" / name).is_dir() and not (tree / name).is_symlink():
            (tree / name).symlink_to(f"usr/{name}")
    for link in [path for path in (tree / "usr").rglob("*") if path.is_symlink()]:
        target = os.readlink(link)
        if target.startswith("/"):
            link.unlink()
            link.symlink_to(os.path.relpath(f"{tree}{target}", link.parent))


def fill_root(archive: Archive, folder: Path, packages: list[str]) -> None:
    tree = folder / "tree"
    tree.mkdir(parents=True)
    archive.unpack(packages, tree, dependencies=True)
    merge_usr(tree)
    for name in "doc", "man", "locale":
        shutil.rmtree(tree / "usr/share" / name, ignore_errors=True)
    for name in "proc", "sys", "dev", "tmp", "run", "root", "out", "var/tmp", "usr/lib/modules":
        (tree / name).mkdir(parents=True, exist_ok=True)
    (tree / "usr/bin/awk").symlink_to("mawk")
    (tree / "etc/passwd").write_text("root:x:0:0::/root:/bin/sh\nnobody:x:65534:65534::/:/bin/sh\n")
    (tree / "etc/group").write_text("root:x:0:\nnogroup:x:65534:\n")
    # Compiling Python's library under emulation would take longer than most tests.
    for library in tree.glob("usr/lib/python3*"):
        compileall.compile_dir(library, quiet=2, stripdir=str(tree), prependdir="/",
                               invalidation_mode=py_compile.PycInvalidationMode.UNCHECKED_HASH)
    make_disk(tree, folder / "disk", "4G")


def root(arch: str, extras: Sequence[str] = ()) -> Path:
    """Holds `tree`, and `disk` with the same files. Programs built on this machine run in it."""
    glibc = tuple(map(int, platform.libc_ver()[1].split(".")[:2]))
    release = "bookworm" if glibc <= (2, 36) else "trixie"
    packages = [*ROOT_PACKAGES, *extras, *["libc6-i386", "musl"] * (arch == "amd64")]
    return cached("-".join(["root", release, arch, str(ROOT_VERSION), *extras]), release, arch,
                  lambda archive, folder: fill_root(archive, folder, packages))


def fill_kernel(archive: Archive, folder: Path, package: str) -> None:
    tree = folder / "tree"
    (tree / "usr").mkdir(parents=True)
    archive.unpack([archive.image_behind(package)], tree, dependencies=False)
    merge_usr(tree)
    modules, = tree.glob("lib/modules/*")
    output(system_tool("depmod"), "-b", str(tree), modules.name)
    plan = subprocess.run([system_tool("modprobe"), "-d", str(tree), "-S", modules.name, "-C",
                           os.devnull, "-aq", "--show-depends", *BOOT_MODULES],
                          stdout=subprocess.PIPE, text=True).stdout
    needed = dict.fromkeys(line.split()[1] for line in plan.splitlines() if line[:6] == "insmod")
    (folder / "boot-modules").mkdir()
    for order, path in enumerate(needed):
        code = Path(path).read_bytes()
        (folder / f"boot-modules/{order:02}.ko").write_bytes(
            lzma.decompress(code) if path.endswith(".xz") else code)
    make_disk(modules.parent, folder / "modules", "1G")
    shutil.copy(tree / f"boot/vmlinuz-{modules.name}", folder / "vmlinuz")
    shutil.rmtree(tree)


def kernel(name: str) -> Path:
    """Holds `vmlinuz`, the `boot-modules` in the order to load them, and a disk of `modules`."""
    release, arch, package = KERNELS[name]
    return cached(f"linux-{name}", release, arch,
                  lambda archive, folder: fill_kernel(archive, folder, package))


def emulator() -> Path:
    """Before 8.1, QEMU could run code that another CPU had rewritten, which crashed guests."""
    return fetch_tool("qemu", "qemu-system-x86", "qemu-system-arm")


if __name__ == "__main__":
    emulator()
    for wanted in sys.argv[1:]:
        kernel(wanted)
        root(KERNELS[wanted].arch)
