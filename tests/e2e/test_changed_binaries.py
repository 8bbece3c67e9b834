"""A binary that is hard to find gets its names, and one that has changed never gets another's."""

import os
import re
import shutil
import time

import pytest

from harness import compile_program, execute, profile_run

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="chroot and map_files need root")
with_and_without_id = pytest.mark.parametrize("folder", ["sha1", "none"], indirect=True)
LET_COLLECTOR_LOOK = ["sleep-ms", 500]
UNNAMED = r"\w+\.so\+0x[0-9a-f]+"


@pytest.fixture
def folder(tmp_path, request):
    """Holds the host, and two libraries that differ only in one name."""
    flag = "-Wl,--build-id=" + getattr(request, "param", "sha1")
    shutil.copy(compile_program("plugin_script.c", flag), tmp_path / "host")
    for name in ("alpha", "omega"):
        library = compile_program("named_plugin.c", "-shared", "-fPIC", f"-DNAME={name}", flag)
        shutil.copy(library, tmp_path / f"{name}.so")
    time.sleep(0.02)  # without a build id, a file must be clearly older than its process
    return tmp_path


def run_script(folder, *script, wrapper=()):
    """The profile, and the functions of each large block's stack by its size."""
    _, profile = profile_run(folder, *wrapper, folder / "host", *script, flags=["-i", 1],
                             cwd=folder)
    return profile, {s.values["inuse_space"]: s.functions for s in profile.under("main")}


def check_right_or_unnamed(profile, function, right):
    if function != right:
        assert re.fullmatch(UNNAMED, function)
        assert any(function.split("+")[0] in warning for warning in profile.warnings)


@with_and_without_id
@pytest.mark.parametrize("change", ["rm alpha.so host", "mv omega.so alpha.so"])
def test_names_outlast_the_file(folder, change):
    _, stacks = run_script(folder, "load", "./alpha.so", "allocate", 100001, *LET_COLLECTOR_LOOK,
                           "shell", change, "allocate", 100002)
    assert stacks[100001][:2] == stacks[100002][:2] == ["alpha", "allocate"]


@with_and_without_id
@pytest.mark.parametrize("then", [[], LET_COLLECTOR_LOOK, ["fork", "now"]],
                         ids=["exit", "wait", "fork"])
def test_a_file_replaced_before_its_first_sample(folder, then):
    profile, stacks = run_script(folder, "load", "./alpha.so", "shell", "mv omega.so alpha.so",
                                 "sleep-ms", 30, *then, "allocate", 100001, *then)
    check_right_or_unnamed(profile, stacks[100001][0], "alpha")


@needs_root
@with_and_without_id
def test_root_reads_a_deleted_library_from_the_process(folder):
    _, stacks = run_script(folder, "load", "./alpha.so", "shell", "rm alpha.so", "sleep-ms", 30,
                           "allocate", 100001, *LET_COLLECTOR_LOOK)
    assert stacks[100001][0] == "alpha"


@with_and_without_id
@pytest.mark.parametrize("second", [["load", "./omega.so"],
                                    ["shell", "mv omega.so alpha.so", "load", "./alpha.so"]],
                         ids=["another path", "the same path"])
def test_another_library_at_the_same_address(folder, second):
    profile, stacks = run_script(folder, "load", "./alpha.so", "allocate", 100001, *second,
                                 "allocate", 100002, *LET_COLLECTOR_LOOK)
    check_right_or_unnamed(profile, stacks[100001][0], "alpha")
    check_right_or_unnamed(profile, stacks[100002][0], "omega")


@with_and_without_id
@pytest.mark.parametrize("change", ["cat omega.so >alpha.so", ": >alpha.so"])
def test_a_file_overwritten_in_place(folder, change):
    profile, stacks = run_script(folder, "load", "./alpha.so", "allocate", 100001,
                                 *LET_COLLECTOR_LOOK, "shell", change)
    check_right_or_unnamed(profile, stacks[100001][0], "alpha")
    assert stacks[100001][1] == "allocate"


def test_a_truncated_library_costs_only_its_own_names(folder):
    # The loader needs nothing past the last segment.
    segments = execute("readelf", "-lW", folder / "alpha.so").stdout
    offset, size = re.findall(r"LOAD +(\w+) \w+ \w+ (\w+)", segments)[-1]
    os.truncate(folder / "alpha.so", int(offset, 16) + int(size, 16) + 100)
    profile, stacks = run_script(folder, "load", "./alpha.so", "allocate", 100001)
    assert re.fullmatch(UNNAMED, stacks[100001][0]) and stacks[100001][1] == "allocate"
    assert any("alpha.so is damaged" in warning for warning in profile.warnings)


@with_and_without_id
def test_a_library_that_exists_only_in_memory(folder):
    _, stacks = run_script(folder, "load-from-memory", "alpha.so", "sleep-ms", 30,
                           "allocate", 100001, *LET_COLLECTOR_LOOK)
    assert stacks[100001][0] == "alpha"


@with_and_without_id
def test_a_program_started_through_the_loader(folder):
    loader = re.search(r"interpreter: (.*)\]", execute("readelf", "-l", folder / "host").stdout)[1]
    _, stacks = run_script(folder, "load", "./alpha.so", "allocate", 100001, wrapper=[loader])
    assert stacks[100001][:2] == ["alpha", "allocate"]


@needs_root
def test_a_chroot_has_files_from_both_sides(folder):
    (folder / "jail").mkdir()
    (folder / "omega.so").rename(folder / "jail" / "omega.so")
    _, stacks = run_script(folder, "load", folder / "alpha.so", "chroot", "jail",
                           "allocate", 100001, "load", "/omega.so", "allocate", 100002,
                           *LET_COLLECTOR_LOOK)
    assert (stacks[100001][0], stacks[100002][0]) == ("alpha", "omega")


@needs_root
def test_a_path_is_looked_up_in_the_mount_namespace_of_the_host(folder):
    wrapper = ["unshare", "--mount", "sh", "-c", 'mount --bind omega.so alpha.so && exec "$0" "$@"']
    _, stacks = run_script(folder, "load", "./alpha.so", "allocate", 100001, *LET_COLLECTOR_LOOK,
                           wrapper=wrapper)
    assert stacks[100001][0] == "omega"
