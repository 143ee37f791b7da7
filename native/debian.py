"""Debian's packages of Chibi-Scheme 0.12, fetched and unpacked on any distribution, without root.

apt takes whichever revision the suite has now, and checks its signature. Where apt cannot, one
revision is downloaded by name and checked against the hashes here.
"""

import os
import platform
import shutil
import tarfile
from contextlib import suppress
from hashlib import sha256
from http.client import HTTPException
from io import BytesIO
from pathlib import Path
from urllib.request import urlopen

from native.commands import BuildError, run

SUITE = "forky"
KEYRING = Path("/usr/share/keyrings/debian-archive-keyring.gpg")
POOL = "pool/main/c/chibi-scheme"
PINNED = {
    "amd64": {
        "chibi-scheme-common_0.12-3_all.deb": (
            "75928d9b8d5a43201ed1ad36f9d3a99376d48465b62f71950d13f7d95b942c6f"
        ),
        "libchibi-scheme-dev_0.12-3_amd64.deb": (
            "bb0234d0eb728221a3add23899f09f9813e1a4e5533861f2ecd70197f7111c32"
        ),
        "libchibi-scheme-ffi_0.12-3_amd64.deb": (
            "d60bab3aec46cea61a7c32108d2a24db5077186bf5c9d2ab05a18387b952ffa5"
        ),
        "libchibi-scheme0_0.12-3_amd64.deb": (
            "80b9b5b7df149a25032be0fa725c1d9ee5cd1b05abb6199725a729d5d1361476"
        ),
    },
    "arm64": {
        "chibi-scheme-common_0.12-3_all.deb": (
            "75928d9b8d5a43201ed1ad36f9d3a99376d48465b62f71950d13f7d95b942c6f"
        ),
        "libchibi-scheme-dev_0.12-3_arm64.deb": (
            "f47f8b914efec0a6fcb88a78b164c918b92f35f0af24074e01b53dd91359f0e6"
        ),
        "libchibi-scheme-ffi_0.12-3_arm64.deb": (
            "8aa9ee09901c1d2f74576cf9492bcde99db8405d6e7845bd278ed7371dd35250"
        ),
        "libchibi-scheme0_0.12-3_arm64.deb": (
            "f416031027da1ea8c7e941010a12a51c3a9daebab034ec8853e8b98ff265f255"
        ),
    },
}
_ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64"}


def unpack_chibi(folder: Path) -> Path:
    """Returns the prefix, which is within `folder`."""
    if not (architecture := _ARCHITECTURES.get(platform.machine())):
        raise BuildError(f"nodwyn runs on x86-64 and arm64, not on {platform.machine()}")
    mirror = os.environ.get("DEBIAN_MIRROR") or mirror_of_apt()
    print("Fetching Chibi-Scheme from Debian", flush=True)
    try:
        packages = by_apt(mirror, architecture, folder)
    except BuildError as first:
        try:
            packages = by_hash(mirror, architecture)
        except BuildError as second:
            raise BuildError(f"{first}\n{second}") from None
    for package in packages:
        _extract(package, folder / "root")
    return folder / "root/usr"


def by_apt(mirror: str, architecture: str, folder: Path) -> list[bytes]:
    """With private state, so the system does not change."""
    if not (shutil.which("apt-get") and KEYRING.exists()):
        raise BuildError("this machine has no apt with Debian's keyring")
    sources = folder / "sources.list"
    sources.write_text(f"deb [signed-by={KEYRING}] {mirror} {SUITE} main\n")
    for name in ("lists/partial", "cache/archives/partial", "empty"):
        (folder / name).mkdir(parents=True)
    # Leaving out apt.conf.d would lose the machine's proxy, so only its hooks are cleared.
    settings = folder / "apt.conf"
    settings.write_text(
        f'Dir::Etc::SourceList "{sources}"; Dir::Etc::SourceParts "{folder}/empty";\n'
        f'Dir::State::Lists "{folder}/lists"; Dir::Cache "{folder}/cache";\n'
        f'APT::Architecture "{architecture}"; APT::Architectures "{architecture}";\n'
        'Acquire::Languages "none"; Acquire::Retries "3";\n'
        "#clear APT::Update::Pre-Invoke;\n"
        "#clear APT::Update::Post-Invoke;\n"
        "#clear APT::Update::Post-Invoke-Success;\n"
    )
    names = [file.partition("_")[0] for file in PINNED[architecture]]
    run("apt-get", "-c", settings, "--error-on=any", "update")
    run("apt-get", "-c", settings, "download", *names, cwd=folder)
    packages = sorted(folder.glob("*_0.12[-.+]*.deb"))
    if len(packages) != len(names):
        raise BuildError(f"Debian's suite {SUITE} no longer has Chibi-Scheme 0.12")
    return [package.read_bytes() for package in packages]


def by_hash(mirror: str, architecture: str) -> list[bytes]:
    pool = f"{mirror.rstrip('/')}/{POOL}"
    return [_download(f"{pool}/{file}", digest) for file, digest in PINNED[architecture].items()]


def _download(url: str, digest: str) -> bytes:
    try:
        with urlopen(url, timeout=60) as answer:
            content: bytes = answer.read(16 << 20)
    except (OSError, ValueError, HTTPException) as error:
        raise BuildError(f"cannot download {url}: {error}") from None
    if sha256(content).hexdigest() != digest:
        raise BuildError(f"{url} is not the file that nodwyn pins: its SHA-256 differs")
    return content


def mirror_of_apt() -> str:
    with suppress(BuildError):
        known = run("apt-get", "indextargets", "--no-release-info", "--format", "$(REPO_URI)")
        for uri in known.split():
            if uri.rstrip("/").endswith(("/debian", "/debian.list")):  # cloud images keep a list
                return uri
    raise BuildError("this machine's configuration names no Debian mirror")


def _extract(package: bytes, root: Path) -> None:
    """A package is an ar archive, whose last member is a tar of its files."""
    archive = BytesIO(package.removeprefix(b"!<arch>\n"))
    while header := archive.read(60):
        size = int(header[48:58])
        member = archive.read(size + size % 2)[:size]
    with tarfile.open(fileobj=BytesIO(member)) as files:
        # Python before 3.11.4 has no filters, and the package is verified.
        files.extraction_filter = getattr(tarfile, "tar_filter", None)
        files.extractall(root)
