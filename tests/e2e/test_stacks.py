"""Stacks as a profile shows them: whole, in order, or else marked as cut."""

import collections
import os

import pytest

from harness import COMPILED, MIB, PROGRAMS, ROOT, compile_program, execute, profile_run

MIXED_CHAIN = [
    "keep_in_mixed_chain", "in_signal_handler", "in_qsort_callback", "with_huge_frame",
    "with_realigned_stack", "with_alloca", "without_frame_pointer", "with_frame_pointer",
    "mixed_chain", "main",
]
CHAIN_SOURCES = ROOT / "tests/stacks/chain.c", ROOT / "tests/stacks/odd_frames.c"
MAX_DEPTH = 128


def only(samples):
    assert len(samples) == 1, samples
    return samples[0]


def check_shapes(profile):
    """Judges an exact profile of stack_shapes.c."""
    chain = only(profile.under("keep_in_mixed_chain"))
    in_program = [name for name, frame in zip(chain.functions, chain.frames)
                  if frame.mapping == chain.frames[0].mapping]
    assert in_program == [*MIXED_CHAIN, "_start"]
    assert "cut" not in chain.labels

    other = only(profile.under("keep_behind_other_register"))
    assert other.functions[1:3] == ["through_other_register", "main"]

    generated = only(profile.under("keep_behind_generated_code"))
    assert generated.functions[4:6] == ["through_generated_code", "main"]

    garbage = only(profile.under("keep_behind_garbage"))
    assert garbage.functions == ["keep_behind_garbage", "without_table"]
    assert garbage.labels["cut"] == "unknown code"

    deep = profile.under("keep_in_recursion")
    whole = [sample for sample in deep if "cut" not in sample.labels]
    assert all(sample.functions[-1] == "_start" for sample in whole)
    assert max(len(sample.frames) for sample in whole) == MAX_DEPTH
    assert {(len(s.frames), s.functions[MAX_DEPTH // 2], s.labels["cut"])
            for s in deep if s not in whole} == {(MAX_DEPTH + 1, "[frames left out]", "too deep")}
    assert sum(sample.values["inuse_objects"] for sample in deep) == 102
    assert all(sample.functions[-1] == "_start" and "main" in sample.functions for sample in deep)

    endless = only(profile.under("keep_beyond_search"))
    assert set(endless.functions[1:]) == {"recurse"} and endless.labels["cut"] == "too deep"


@pytest.mark.parametrize("mode", ["hybrid", "libunwind"])
@pytest.mark.parametrize("flag", ["-fomit-frame-pointer", "-fno-omit-frame-pointer"])
def test_each_shape_of_stack(tmp_path, flag, mode):
    program = compile_program("stack_shapes.c", *CHAIN_SOURCES, flag)
    check_shapes(profile_run(tmp_path, program, flags=["-i", 1, "--unwind", mode])[1])


@pytest.mark.parametrize("layout", [
    "-Wl,-z,max-page-size=0x200000", "-no-pie", "-Wl,-z,noseparate-code", "-Wl,-z,norelro"])
def test_stacks_do_not_depend_on_how_segments_are_laid_out(tmp_path, layout):
    program = compile_program("stack_shapes.c", *CHAIN_SOURCES, layout)
    check_shapes(profile_run(tmp_path, program, flags=["-i", 1])[1])


def test_frame_pointer_mode_is_whole_where_all_frames_have_one(tmp_path):
    program = compile_program("stack_shapes.c", *CHAIN_SOURCES, "-fno-omit-frame-pointer")
    _, profile = profile_run(tmp_path, program, flags=["-i", 1, "--unwind", "fp"])
    shortest = min(profile.under("keep_in_recursion"), key=lambda sample: len(sample.frames))
    assert shortest.functions[:102] == ["keep_in_recursion", *["recurse"] * 100, "main"]
    assert "cut" not in shortest.labels


@pytest.mark.parametrize("mode", ["hybrid", "libunwind"])
def test_plugin_is_not_walked_by_the_rules_of_the_one_it_replaced(tmp_path, mode):
    keepers = {"keep_in_first": 1000, "keep_in_other": 2000}
    plugins = [
        compile_program("replaced_plugin.c", "-shared", "-fPIC", "-fomit-frame-pointer",
                        f"-DKEEPER={name}", f"-DFRAME_SIZE={size}")
        for name, size in keepers.items()]
    result, profile = profile_run(tmp_path, compile_program("replaced_plugin.c"), *plugins * 3,
                                  flags=["-i", 1, "--unwind", mode])
    addresses = result.stdout.split()
    assert any(a == b for a, b in zip(addresses, addresses[1:])), "no address was reused"
    for name in keepers:
        assert profile.total(name) == 3000
        assert all(s.functions[:3] == [name, "plugin_run", "main"] for s in profile.under(name))


def python_command():
    return ["/usr/bin/python3", "-I", "-S", "-c", "sorted(map(str, range(500)), key=eval)"]


def sqlite_command():
    return ["sqlite3", ":memory:", """
        create table t as with recursive n(i) as (select 1 union all select i + 1 from n limit 500)
          select i, printf('%0*d', i % 90, i) as text from n;
        create index by_text on t(text);
        select length(group_concat(text)) from t group by i % 7 order by 1;"""]


def cxx_command():
    return [compile_program("containers.cc")]


def rust_command():
    program = COMPILED / "collections"
    program.parent.mkdir(parents=True, exist_ok=True)
    execute("rustc", "-O", "-g", PROGRAMS / "collections.rs", "-o", program)
    return [program]


def blocks_by_stack(profile):
    def place(frame):
        start, offset, path = profile.mappings[frame.mapping]
        return os.path.basename(path), frame.address - start + offset

    counts = collections.Counter()
    for sample in profile.samples:
        assert "cut" not in sample.labels, sample.functions
        counts[tuple(map(place, sample.frames))] += sample.values["alloc_objects"]
    return counts


@pytest.mark.parametrize(
    "make_command", [python_command, sqlite_command, cxx_command, rust_command])
@pytest.mark.parametrize("interval", [1, 64])
def test_hybrid_and_libunwind_agree_on_every_sample(tmp_path, make_command, interval):
    command, counts = make_command(), []
    for mode in "hybrid", "libunwind":
        (tmp_path / mode).mkdir()
        _, profile = profile_run(tmp_path / mode, *command,
                                 flags=["-i", interval, "--seed", 1, "--unwind", mode,
                                        "--python", "off"],
                                 env={"PYTHONMALLOC": "malloc", "PYTHONHASHSEED": 0})
        counts.append(blocks_by_stack(profile))
    assert sum(counts[0].values()) > 400
    assert counts[0] == counts[1]


def crossing_generated_code(profile):
    """The samples that pass through code outside any module. Each stack must reach its root."""
    assert [s.functions for s in profile.samples if s.labels.get("cut", "too deep") != "too deep"
            or "cut" in s.labels and "[frames left out]" not in s.functions] == []
    samples = [sample for sample in profile.samples
               if any(name.startswith("[generated]") for name in sample.functions)]
    assert sum(sample.values["alloc_space"] for sample in samples) > 30 * MIB
    return samples


def test_node_stacks_cross_generated_code_down_to_main(tmp_path):
    script = """
        function allocate() { return Buffer.allocUnsafeSlow(12345).length; }
        for (let i = 0; i < 30000; i++) allocate();"""
    _, profile = profile_run(tmp_path, "node", "-e", script)
    assert all("node::Start" in sample.functions for sample in crossing_generated_code(profile))


def test_java_stacks_cross_generated_code_down_to_main(tmp_path):
    source = tmp_path / "Direct.java"
    source.write_text("""
        class Direct {
          public static void main(String[] arguments) {
            for (int i = 0; i < 30000; i++) java.nio.ByteBuffer.allocateDirect(2345);
          }
        }""")
    _, profile = profile_run(tmp_path, "java", "-XX:+PreserveFramePointer", source)
    direct = [s for s in crossing_generated_code(profile) if s.labels["thread"] == "java"]
    assert direct and all("JavaMain" in sample.functions for sample in direct)
