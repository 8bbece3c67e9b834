"""Programs and libraries that Debian lacks, from conda-forge."""

import fcntl
import os
import re
import shutil

import pytest

from harness import BUILD, execute


def conda_prefix(*packages):
    """Installs the packages in a folder of their own, once, and returns that."""
    prefix = BUILD / "conda" / re.sub(r"[^\w.]+", "-", " ".join(packages))
    prefix.parent.mkdir(parents=True, exist_ok=True)
    with open(prefix.parent / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (prefix / "installed").exists():
            if not shutil.which("micromamba") and not os.environ.get("CI"):
                pytest.skip(f"installing {' '.join(packages)} needs micromamba")
            shutil.rmtree(prefix, ignore_errors=True)
            execute("micromamba", "create", "-q", "-y", "-p", prefix, "-c", "conda-forge",
                    *packages, timeout=900)
            (prefix / "installed").touch()
    return prefix
