"""make install, make deb, and what they carry. Everything goes into private roots."""

import os
import platform
import re
import shlex
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from harness import BUILD, PROGRAMS, ROOT, Profile, execute, heapprof, wait_until
from live import NOBODY, Puppet, as_user, needs_root, sites

UNPRIVILEGED = as_user(NOBODY) if os.geteuid() == 0 else {}
COMMANDS = ["run", "attach", "collect", "ps", "dump", "top", "report", "diff", "check"]


@pytest.fixture(scope="module")
def shipped():
    """What a fresh clone installs and packages, in a folder for all users. The clone is gone."""
    with tempfile.TemporaryDirectory(prefix="heapprof-") as name:
        folder = Path(name)
        folder.chmod(0o755)
        clone = folder / "clone"
        if (ROOT / ".git").exists():
            execute("git", "clone", "-q", "--depth=1", f"file://{ROOT}", clone)
        else:
            shutil.copytree(ROOT, clone, ignore=shutil.ignore_patterns("build"))
        make(clone, "-j2", "install", "deb", "CFLAGS=-O0", f"PREFIX={folder}/a b")
        for package in clone.glob("build/*.deb"):
            shutil.move(package, folder)
        shutil.rmtree(clone)
        yield folder


@pytest.fixture
def prefix(shipped):
    return shipped / "a b"


def make(source, *arguments):
    execute("make", "-s", "-C", source, *arguments, env={"MAKEFLAGS": ""}, timeout=900, umask=0o077)


def options_of(command):
    return re.findall(r"^  (?:-\w, |    )(--[\w-]+)", heapprof(command, "--help").stdout, re.M)


def files_in(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if not path.is_dir()}


def assert_profiles_sqlite(stage, command):
    query = "select length(randomblob(30000000))"
    result = execute(command, "run", "-o", "out", "--http", "0", "--", "sqlite3", ":memory:", query,
                     cwd=stage.folder, **UNPRIVILEGED)
    assert result.stdout == "30000000\n"
    assert Profile(stage.folder / "out" / "peak.pb.gz").total("sqlite3_step") >= 30000000
    assert "sqlite3" in execute(command, "report", "out", "--peak", cwd=stage.folder,
                                **UNPRIVILEGED).stdout


def assert_attaches(stage, command, library):
    if platform.machine() != "x86_64":
        return
    host = Puppet(stage, [stage.program], **UNPRIVILEGED)
    attach = stage.start(command, "attach", host.pid, "-i", 1, "-o", "attached",
                         stderr=subprocess.PIPE)
    assert "attached to" in (line := attach.stderr.readline()), line + attach.stderr.read()
    assert str(library) in Path(f"/proc/{host.pid}/maps").read_text()
    host.do("keep a 10 1000")
    attach.terminate()
    assert attach.wait() == 0
    assert sites(Profile(stage.folder / "attached" / "exit.pb.gz")) == [10000, 0, 0]
    host.finish()


def test_an_unprivileged_user_profiles_with_the_installed_command(prefix, stage):
    assert_profiles_sqlite(stage, prefix / "bin" / "heapprof")


def test_the_installed_command_attaches(prefix, stage):
    assert_attaches(stage, prefix / "bin" / "heapprof", prefix / "lib" / "libheapprof.so")


def test_an_installed_tree_can_be_moved(prefix, stage):
    moved = shutil.copytree(prefix, stage.folder / "moved")
    (stage.folder / "link").symlink_to(moved / "bin" / "heapprof")
    preload = execute("./link", "run", "--", "printenv", "LD_PRELOAD", cwd=stage.folder)
    assert preload.stdout == f"{moved}/lib/libheapprof.so\n"


def test_uninstall_removes_all_and_only_its_own(tmp_path):
    build = os.path.relpath(BUILD, ROOT)
    places = (f"BUILD={build}", f"DESTDIR={tmp_path}", "PREFIX=/opt/x")
    built = "flags", "collector.a", "heapprof", "libheapprof.so"
    # Other tests are running what was built, perhaps with other flags.
    make(ROOT, "install", *places, *(f"--old-file={build}/{name}" for name in built))
    assert '"/opt/x/bin/heapprof"' in (
        tmp_path / "opt/x/lib/systemd/system/heapprof.service").read_text()
    (tmp_path / "opt/x/share/doc/heapprof/notes").touch()
    make(ROOT, "uninstall", *places)
    assert files_in(tmp_path) == {"opt/x/share/doc/heapprof/notes"}


@needs_root
def test_the_debs_install_and_purge(shipped, stage):
    command, library = sorted(shipped.glob("*.deb"))
    needs = execute("dpkg-deb", "--field", library, "Depends").stdout
    assert set(re.findall(r"lib\w+", needs)) == {"libc6", "libunwind8"}

    # The machine's list of packages, so that dependencies are really checked, but not its files.
    root = stage.folder / "root"
    for folder in ("etc", "var/lib/dpkg/info", "var/lib/dpkg/updates"):
        (root / folder).mkdir(parents=True)
    status = Path("/var/lib/dpkg/status").read_text().split("\n\n")
    (root / "var/lib/dpkg/status").write_text("\n\n".join(
        entry for entry in status if not re.match(r"Package: (lib)?heapprof\n", entry)))
    (root / "var/lib/dpkg/info/format").write_text("1\n")
    (root / "etc/group").write_text("root:x:0:\n")
    dpkg = ["dpkg", f"--root={root}", "--force-script-chrootless", "--log=/dev/null"]
    execute(*dpkg, "--install", library, command)
    assert "heapprof:" in (root / "etc/group").read_text()
    assert (root / "etc/systemd/system/multi-user.target.wants/heapprof.service").is_symlink()
    assert_profiles_sqlite(stage, root / "usr/bin/heapprof")
    assert_attaches(stage, root / "usr/bin/heapprof", next(root.rglob("libheapprof.so")).resolve())
    execute(*dpkg, "--purge", "heapprof", "libheapprof")
    assert not files_in(root / "usr") and not files_in(root / "etc/systemd")


def test_pkg_config_finds_the_header_and_the_library(prefix, tmp_path):
    def ask(*flags):
        return shlex.split(execute("pkg-config", *flags, "heapprof",
                                   env={"PKG_CONFIG_PATH": prefix / "lib/pkgconfig"}).stdout)

    source = (PROGRAMS / "uses_api.c").read_text().replace('"include/heapprof.h"', "<heapprof.h>")
    (tmp_path / "main.c").write_text(source)
    execute("cc", "-D_GNU_SOURCE", "-pthread", "main.c", *ask("--cflags", "--libs"), cwd=tmp_path)
    assert os.path.samefile(*ask("--variable=preload"), prefix / "lib/libheapprof.so")


def test_help_mentions_every_command_and_option():
    listing = heapprof("--help").stdout.split("Examples")[0]
    assert re.findall(r"^  (\w+) ", listing, re.M) == COMMANDS
    accepted = set(re.findall(r'"(--[\w-]+)"', (ROOT / "tools/options/table.c").read_text()))
    assert {option for command in COMMANDS for option in options_of(command)} == accepted


def test_the_manual_page_is_complete(prefix):
    result = execute("groff", "-man", "-ww", "-Tascii", "-P-cbou", "-rLL=200n",
                     prefix / "share/man/man1/heapprof.1")
    assert result.stderr == ""
    sections = re.split(r"^   heapprof (\w+)", result.stdout, flags=re.M)[1:]
    assert sections[::2] == COMMANDS
    for command, text in zip(COMMANDS, sections[1::2]):
        assert re.findall(r"^ {7}(?:-\w, )?(--[\w-]+)", text, re.M) == options_of(command)


def test_bash_completes(prefix):
    script = prefix / "share/bash-completion/completions/heapprof"
    execute("shellcheck", script)

    def offers(*words):
        program = ('. "$0"; COMP_WORDS=(heapprof "$@"); COMP_CWORD=$#; _heapprof; '
                   'echo "${COMPREPLY[@]}"')
        return execute("bash", "-c", program, script, *words, cwd=prefix).stdout.split()

    assert offers("")[:len(COMMANDS)] == COMMANDS
    for command in COMMANDS:
        assert offers(command, "--") == ["--help", *options_of(command)]
    assert offers("run", "--unwind", "") == ["hybrid", "fp", "libunwind"]
    assert offers("report", "--by", "=", "f") == ["function"]
    assert offers("collect", "-o", "sh") == offers("diff", "--peak", "sh") == ["share"]
    assert offers("collect", "--every", "") == []
    assert "sqlite3" in offers("run", "-i", "4k", "sqlite")
    assert "sqlite3" in offers("run", "--", "sq")


def test_zsh_completes(prefix):
    """In a real interactive zsh, since its completion system runs nowhere else."""
    program = r'''
        zmodload zsh/zpty
        zpty shell zsh -f -i
        zpty -w shell "fpath=('$1' \$fpath); autoload compinit; compinit -uD; LISTMAX=999"
        zpty -w shell "bindkey -e; bindkey '^T' list-choices '^B' kill-buffer"
        zpty -w shell "unsetopt always_last_prompt"
        for line in "${@:2}"; do
          zpty -w shell "heapprof $line"$'\C-t\C-b'"echo DONE\$((1+1))"
          zpty -r shell output '*DONE2*'
          print -r -- "$output"
        done'''
    lines = ["", "run --unwind ", *(f"{command} -" for command in COMMANDS)]
    output = execute("zsh", "-fc", program, "zsh", prefix / "share/zsh/site-functions", *lines,
                     env={"TERM": "xterm", "LINES": 200, "COLUMNS": 200}).stdout
    output = re.sub(r"\x1b\[[\d;?]*[A-Za-z]", " ", output)
    commands, choices, *listings, _ = (set(re.findall(r"[\w-]+", part))
                                       for part in output.split("DONE2"))
    assert commands >= set(COMMANDS) and "libunwind" in choices
    for command, listing in zip(COMMANDS, listings, strict=True):
        assert listing >= set(options_of(command))


@needs_root
def test_the_unit_is_valid_and_its_capabilities_suffice(prefix, stage):
    """No systemd runs here, so its command line is run by hand, with its limits on root."""
    unit = prefix / "lib/systemd/system/heapprof.service"
    assert execute("systemd-analyze", "verify", "--man=no", unit).stderr.count("heapprof") == 0
    settings = dict(re.findall(r"^(\w+)=(.*)", unit.read_text().replace("\\\n", ""), re.M))
    snapshots = re.search(r'HEAPPROF_SNAPSHOTS=(.*)"', unit.read_text())[1].replace("%%", "%")
    assert settings["Environment"] == f"DEBUGINFOD_CACHE_PATH=%C/{settings['CacheDirectory']}"
    assert "CAP_CHECKPOINT_RESTORE" in settings["CapabilityBoundingSet"]
    line = settings["ExecStart"]
    for old, new in {"/run/heapprof": stage.folder, "/var/lib/heapprof": stage.folder / "out",
                     "group heapprof": "group 4711", "$HEAPPROF_SNAPSHOTS": snapshots,
                     "$HEAPPROF_OPTIONS": ""}.items():
        line = line.replace(old, str(new))
    kept = settings["CapabilityBoundingSet"].lower().replace("cap_", ",+").replace(" ", "")
    stage.start("setpriv", "--no-new-privs", f"--bounding-set=-all{kept}", *shlex.split(line),
                stderr=subprocess.DEVNULL)
    wait_until(stage.socket.exists, "the socket")
    os.chown(stage.program, NOBODY, NOBODY)
    stage.program.chmod(0o700)
    host = stage.puppet(**as_user(NOBODY, groups=[4711]))
    wait_until(lambda: host.do("churn 1") or stage.pids(), "the host")
    host.do("keep a 10 1000")
    assert sites(stage.dump()) == [10000, 0, 0]
