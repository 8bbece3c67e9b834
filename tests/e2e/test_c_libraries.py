"""One build of the library, under the real loaders of glibc 2.28 and musl."""

import re

import pytest

from conda import conda_prefix
from harness import COMPILED, LIBRARY, ROOT, compile_program, execute, heapprof, profile_run
from hosts import HOSTS
from test_stacks import CHAIN_SOURCES, check_shapes

BY_NAME = {host.name: host for host in HOSTS}
INTERVAL = 4096


@pytest.fixture(scope="module")
def old_root():
    return conda_prefix("sysroot_linux-64=2.28") / "x86_64-conda-linux-gnu" / "sysroot"


@pytest.fixture(scope="module")
def old_flags(old_root):
    """Debian's compiler would otherwise prefer its own start files and libc."""
    folders = old_root / "lib64", old_root / "usr/lib64"
    return (f"--sysroot={old_root}", *(f"-{flag}{folder}" for flag in "BL" for folder in folders),
            f"-Wl,--dynamic-linker={folders[0]}/ld-linux-x86-64.so.2",
            f"-Wl,--disable-new-dtags,-rpath,{folders[0]}")


def run_host(tmp_path, host, command):
    flags = ["-i", INTERVAL, "--seed", 1, *host.words("run-flags")]
    result, profile = profile_run(tmp_path, *command, flags=flags, cwd=tmp_path, timeout=60)
    host.check(result, profile, INTERVAL)
    return profile


@pytest.mark.parametrize("layout", ["-pie", "-no-pie"])
def test_stacks_are_whole_on_an_old_glibc_with_no_libunwind(tmp_path, old_root, old_flags, layout):
    program = compile_program("stack_shapes.c", *CHAIN_SOURCES, *old_flags, layout)
    profile = profile_run(tmp_path, program, flags=["-i", 1])[1]
    check_shapes(profile)
    paths = [path for _, _, path in profile.mappings.values()]
    assert any(path.startswith(str(old_root)) and "libc" in path for path in paths)


@pytest.mark.parametrize("name", [
    "alloc_family", "coroutines", "early_late_alloc", "errno_preserved", "fork_inherit",
    "loader_lock", "relative_plugin", "reloaded_plugin", "short_threads", "signal_handlers",
    "small_stacks", "spawn_exec", "unloading_threads"])
def test_host_on_an_old_glibc(tmp_path, old_flags, name):
    host = BY_NAME[name]
    compiler = "cc", *old_flags, "-Wl,--no-as-needed", "-ldl"
    run_host(tmp_path, host, host.build(COMPILED / "old-glibc", compiler))


@pytest.mark.parametrize("options", [[], ["--inhibit-cache", "--library-path", "."]])
def test_a_program_started_through_an_old_loader(tmp_path, old_root, old_flags, options):
    program = compile_program("puppet.c", *old_flags)
    _, profile = profile_run(tmp_path, old_root / "lib64/ld-linux-x86-64.so.2", *options, program,
                             "keep a 10 100", flags=["-i", 1])
    assert profile.total("site_a") == 1000
    assert "keep a 10 100" in heapprof("report", tmp_path / "out", "--format", "json").stdout


@pytest.mark.parametrize("name", [
    "each_entry", "errno_preserved", "fork_inherit", "relative_plugin", "short_threads",
    "signal_handlers", "spawn_exec"])
def test_host_on_musl(tmp_path, name):
    host, compiler = BY_NAME[name], ("musl-gcc", "-Wl,--eh-frame-hdr,--build-id")
    run_host(tmp_path, host, host.build(COMPILED / "musl", compiler))


def test_a_musl_child_of_a_profiled_shell_is_profiled(tmp_path):
    program = compile_program("puppet.c", "-Wl,--build-id", compiler="musl-gcc")
    _, profile = profile_run(tmp_path, "sh", "-c", '"$0" "keep a 10 100"; true', program,
                             flags=["-i", 1])
    assert profile.total("site_a") == 1000


def test_the_link_refuses_a_function_that_some_c_library_lacks(tmp_path):
    (tmp_path / "new.c").write_text("int gettid(void); int uses(void) { return gettid(); }")
    execute("cc", "-fPIC", "-c", "new.c", cwd=tmp_path)
    plan = execute("make", "-n", "-W", "alloc_hooks/exports.map", "-C", ROOT,
                   f"BUILD={LIBRARY.parent}", LIBRARY).stdout.replace("\\\n", "")
    link = re.search(r"^.* -o \S*libheapprof.so .*$", plan, re.M)[0]
    command = f"{link} -o {tmp_path}/new.so {tmp_path}/new.o"
    result = execute("sh", "-c", command, cwd=ROOT, status=1)
    assert "undefined reference to `gettid'" in result.stderr


def test_the_library_leaves_a_shadow_stack_on():
    assert "SHSTK" in execute("readelf", "--notes", LIBRARY).stdout
