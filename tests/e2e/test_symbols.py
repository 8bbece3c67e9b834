"""Every kind of debug information gives the right functions and lines."""

import gzip
import random
import re
import shutil
import socket
import subprocess
import urllib.request
from collections import Counter
from pathlib import Path

import pytest

from harness import BUILD, HEAPPROF, PROGRAMS, execute, profile_run, wait_until

BLOCK = 123456
RESOLVE = BUILD / "tests" / "symbols" / "resolve"
C_CHAIN = [("innermost", "innermost"), ("middle", "middle"), ("outer", "outer"), ("main", "main")]
CXX_CHAIN = [
    ("(anonymous namespace)::Hidden::take", "take"), ("store::Shelf<char>::fill(int)", "fill"),
    ("store::stock(int)", "stock"), ("operator()() const", "lambda"), ("main", "main")]


def build(folder, compiler, source, *flags):
    program = folder / "program"
    if compiler == "rustc":
        execute(compiler, "-O", "-g", *flags, PROGRAMS / source, "-o", program)
    else:
        execute(compiler, "-O2", "-g", *flags, "-c", PROGRAMS / source, "-o", "unit.o", cwd=folder)
        execute(compiler, "-O2", "-g", "-Wl,--build-id", *flags, "unit.o", "-o", program,
                cwd=folder)
    return program


def frames_of_block(folder, program, *flags, **options):
    shutil.rmtree(folder / "out", ignore_errors=True)
    _, profile = profile_run(folder, program, flags=["-i", 1, *flags], **options)
    [sample] = [s for s in profile.samples if s.values["inuse_space"] == BLOCK]
    return sample.frames


def check_chain(frames, source, chain):
    lines = (PROGRAMS / source).read_text().splitlines()
    assert len(frames) >= len(chain)
    for frame, (function, marker) in zip(frames, chain):
        [line] = [n for n, text in enumerate(lines, 1) if text.endswith(f"// line: {marker}")]
        assert (frame.file, frame.line) == (str(PROGRAMS / source), line), frames
        # Each compiler has its own names for a lambda's type, and only some list parameters.
        assert re.fullmatch(rf"(main::.*::)?{re.escape(function)}(\(.*\))?", frame.function), frames


def check_c(folder, program, *flags, **options):
    check_chain(frames_of_block(folder, program, *flags, **options), "inlined.c", C_CHAIN)


def check_only_symbols(folder, program):
    frames = frames_of_block(folder, program)
    assert [frame.function for frame in frames[:2]] == ["outer", "main"]


def check_no_names(folder, program, *flags):
    frame = frames_of_block(folder, program, *flags)[0]
    assert re.fullmatch(r"program\+0x[0-9a-f]+", frame.function) and frame.line == 0


def move_debug_info(program, to):
    to.parent.mkdir(parents=True, exist_ok=True)
    execute("objcopy", "--only-keep-debug", program, to)
    execute("strip", program)


def build_id(program):
    return re.search(r"Build ID: (\w+)", execute("readelf", "-n", program).stdout)[1]


@pytest.mark.parametrize("options", [
    "gcc", "gcc -no-pie", "gcc -gdwarf-4", "gcc -flto", "gcc -gsplit-dwarf",
    "gcc -gsplit-dwarf -gdwarf-4", "gcc -gz=zlib", "gcc -Wl,--compress-debug-sections=zlib-gnu",
    "gcc -Wl,--compress-debug-sections=zstd", "clang", "clang -gsplit-dwarf"])
def test_c(tmp_path, options):
    compiler, *flags = options.split()
    check_c(tmp_path, build(tmp_path, compiler, "inlined.c", *flags))


@pytest.mark.parametrize("options", ["g++", "g++ -flto", "g++ -gsplit-dwarf", "clang++"])
def test_cxx(tmp_path, options):
    compiler, *flags = options.split()
    program = build(tmp_path, compiler, "scoped.cc", *flags)
    check_chain(frames_of_block(tmp_path, program), "scoped.cc", CXX_CHAIN)


def test_rust(tmp_path):
    frames = frames_of_block(tmp_path, build(tmp_path, "rustc", "scoped.rs"))
    own = [frame for frame in frames if frame.file.endswith("scoped.rs")]
    own[0].function = re.sub("[<>]", "", own[0].function)  # the newer mangling brackets types
    check_chain(own, "scoped.rs", [("scoped::store::Shelf::take", "take"),
                                   ("scoped::store::stock", "stock"), ("scoped::main", "main")])


def test_libc_has_its_public_names_and_lines(tmp_path):
    frames = frames_of_block(tmp_path, build(tmp_path, "gcc", "inlined.c"))
    [start] = [frame for frame in frames if frame.function == "__libc_start_main"]
    assert start.file.endswith("libc-start.c") and start.line > 0


def test_the_lines_of_discarded_code_are_never_given(tmp_path):
    program = build(tmp_path, "gcc", "inlined.c", "-ffunction-sections", "-Wl,--gc-sections")
    frames = frames_of_block(tmp_path, program)
    assert [frame.function for frame in frames[:4]] == [function for function, _ in C_CHAIN]
    assert frames[0].line == 0
    check_chain(frames[1:], "inlined.c", C_CHAIN[1:3])


@pytest.mark.parametrize("flags", [[], ["--dwarf-5"]], ids=["gnu", "standard"])
def test_dwz(tmp_path, flags):
    program = build(tmp_path, "g++", "scoped.cc")
    shutil.copy(program, tmp_path / "twin")
    execute("dwz", *flags, "-m", "shared.dwz", "-r", "program", "twin", cwd=tmp_path)
    check_chain(frames_of_block(tmp_path, program), "scoped.cc", CXX_CHAIN)
    (tmp_path / "shared.dwz").unlink()
    execute("mkfifo", tmp_path / "shared.dwz")
    assert frames_of_block(tmp_path, program)[0].function == "store::Shelf<char>::fill(int)"


def test_a_split_unit_that_is_missing_costs_only_inlined_frames(tmp_path):
    program = build(tmp_path, "gcc", "inlined.c", "-gsplit-dwarf")
    (tmp_path / "unit.dwo").unlink()
    check_only_symbols(tmp_path, program)
    execute("mkfifo", tmp_path / "unit.dwo")
    check_only_symbols(tmp_path, program)


@pytest.mark.parametrize("flags", [[], ["-Wl,--build-id=none"]], ids=["build id", "checksum"])
def test_debuglink(tmp_path, flags):
    other = build(tmp_path, "gcc", "inlined.c", "-O0", *flags).rename(tmp_path / "other")
    program = build(tmp_path, "gcc", "inlined.c", *flags)
    debug = tmp_path / ".debug" / "names"
    move_debug_info(program, debug)
    execute("objcopy", f"--add-gnu-debuglink={debug}", program)
    execute("sleep", 0.02)  # without a build id, it must be clearly older than its process
    check_c(tmp_path, program)
    move_debug_info(other, debug)
    check_no_names(tmp_path, program)


@pytest.mark.parametrize("place", [".build-id/{0:.2}/{1}.debug", "program.debug", "program"])
def test_debug_dir(tmp_path, place):
    program = build(tmp_path, "gcc", "inlined.c")
    identity = build_id(program)
    move_debug_info(program, tmp_path / "symbols" / place.format(identity, identity[2:]))
    check_no_names(tmp_path, program)
    check_c(tmp_path, program, "--debug-dir", "symbols", cwd=tmp_path)


def test_minidebuginfo(tmp_path):
    program = build(tmp_path, "gcc", "inlined.c")
    move_debug_info(program, tmp_path / "mini")
    execute("objcopy", "--strip-all", "-K", "outer", "-K", "main", tmp_path / "mini")
    execute("xz", tmp_path / "mini")
    execute("objcopy", f"--add-section=.gnu_debugdata={tmp_path}/mini.xz", program)
    check_only_symbols(tmp_path, program)


@pytest.mark.parametrize("flags", [[], ["-no-pie"]])
@pytest.mark.parametrize("strip", ["--strip-all", "--strip-debug"])
@pytest.mark.parametrize("source", ["out", "out/exit.pb.gz"])
def test_frames_are_named_afterwards(tmp_path, flags, strip, source):
    def report(folder):
        return execute(HEAPPROF, "report", tmp_path / source, "--format", "folded", "--debug-dir",
                       tmp_path / folder)

    (tmp_path / "right" / "below").mkdir(parents=True)
    (tmp_path / "wrong").mkdir()
    build(tmp_path, "gcc", "inlined.c", "-O1").rename(tmp_path / "wrong" / "program")
    program = build(tmp_path, "gcc", "inlined.c", *flags)
    execute("objcopy", "--only-keep-debug", program, tmp_path / "right" / "below" / "any name")
    execute("strip", strip, program)
    frames_of_block(tmp_path, program)
    program.unlink()
    chain = ";".join(function for function, _ in reversed(C_CHAIN))
    assert f"{chain} {BLOCK}" in report("right").stdout
    wrong = report("wrong")
    assert "innermost" not in wrong.stdout and "gave no frame a better name" in wrong.stderr


def serves(url):
    try:
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url):
            return True
    except OSError:
        return False


def test_debuginfod(tmp_path):
    program = build(tmp_path, "gcc", "inlined.c")
    move_debug_info(program, tmp_path / "served" / "names")
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    url = f"http://127.0.0.1:{port}"
    command = ["debuginfod", "-p", str(port), "-d", ":memory:", "-F", tmp_path / "served"]
    with subprocess.Popen(command, env={}, stderr=subprocess.DEVNULL) as server:
        try:
            wait_until(lambda: serves(f"{url}/buildid/{build_id(program)}/debuginfo"), "debuginfod")
            check_no_names(tmp_path, program)
            check_c(tmp_path, program, env={"DEBUGINFOD_URLS": url, "no_proxy": "127.0.0.1",
                                            "DEBUGINFOD_CACHE_PATH": tmp_path / "cache"})
        finally:
            server.kill()


def functions_of(binary):
    """The start and size of each function symbol."""
    listing = execute("nm", "-S", binary).stdout or execute("nm", "-SD", binary).stdout
    return [(int(start, 16), int(size, 16))
            for start, size in re.findall(r"^(\w+) (\w+) [tTW] ", listing, re.M)]


def sample_addresses(binary, count):
    chance = random.Random(1)
    return [start + chance.randrange(size)
            for start, size in chance.choices(functions_of(binary), k=count)]


def in_aliased_functions(binary, addresses):
    shared = [place for place, count in Counter(functions_of(binary)).items() if count > 1]
    return {a for a in addresses for start, size in shared if start <= a < start + size}


def ask(folder, addresses, *command):
    """The lines of output that follow each address."""
    (folder / "addresses").write_text("".join(f"{address:#x}\n" for address in addresses))
    with open(folder / "addresses") as source:
        answers = re.split(r"^0x[0-9a-f]+\n", execute(*command, stdin=source).stdout, flags=re.M)
    assert len(answers) == len(addresses) + 1
    return [answer.splitlines() for answer in answers[1:]]


def installed(name):
    if name != "libsqlite3":
        return Path(name).resolve()
    return Path(re.search(r"libsqlite3\S* => (\S+)", execute("ldd", "/usr/bin/sqlite3").stdout)[1])


@pytest.mark.parametrize("subject", ["/usr/bin/python3", "libsqlite3", "c", "c++", "rust"])
def test_agreement_with_addr2line(tmp_path, subject):
    # binutils 2.40 gives a wrong file for some lines of DWARF 5.
    recipes = {"c": ("gcc", "inlined.c", "-gdwarf-4"), "c++": ("g++", "scoped.cc", "-gdwarf-4"),
               "rust": ("rustc", "scoped.rs")}
    binary = build(tmp_path, *recipes[subject]) if subject in recipes else installed(subject)
    addresses = sample_addresses(binary, 1000)
    ours = ask(tmp_path, addresses, RESOLVE, binary)
    theirs = ask(tmp_path, addresses, "addr2line", "-afCi", "-e", binary)
    aliased = in_aliased_functions(binary, addresses)  # where either tool may choose any alias
    for address, rows, expected in zip(addresses, ours, theirs):
        assert 2 * len(rows) == len(expected), hex(address)
        for row, name, place in zip(rows, expected[::2], expected[1::2]):
            function, file, line = row.split("\t")
            # We drop the marks of a compiler's copy.
            name = re.sub(r"( \[clone .*|\.(cold|(part|isra|constprop|llvm)\.\d+).*)$", "", name)
            # For a C++ function with no linkage name, addr2line gives no scope, or else the symbol
            # of the function that it was inlined into.
            if function != name and not (line == "0" and len(rows) == 1 and address in aliased):
                assert "::" in function and not function.endswith(")"), hex(address)
                assert function.endswith("::" + name) or rows[-1].startswith(name), hex(address)
            their_file, their_line = re.match(r"(.*):(\d*)", place).groups()
            assert int(line) == int(their_line or 0), hex(address)
            assert line == "0" or file == their_file, hex(address)


def test_damage_anywhere_in_a_binary_is_survived(tmp_path):
    program = build(tmp_path, "g++", "scoped.cc")
    addresses, sound = sample_addresses(program, 100), program.read_bytes()
    expected, chance, differing = ask(tmp_path, addresses, RESOLVE, program), random.Random(1), 0
    for _ in range(150):
        damaged = bytearray(sound)
        for _ in range(chance.choice([3, 30, 300])):
            # The section table is at the end.
            damaged[-chance.randrange(1, chance.choice([3000, len(sound)]))] = chance.randrange(256)
        program.write_bytes(damaged)
        with open(tmp_path / "addresses") as source:
            output = execute(RESOLVE, program, stdin=source, timeout=20).stdout
        differing += [line for line in output.splitlines() if "\t" in line] != sum(expected, [])
    assert differing > 50


@pytest.mark.parametrize("packing", ["none", "zlib", "zstd"])
def test_too_little_memory_for_a_binary_is_reported_as_that(tmp_path, packing):
    source, program = tmp_path / "large.s", tmp_path / "large"
    source.write_text('.section .debug_str\n.incbin "noise"\n'
                      f'.fill {60 << 20}, 1, 0\n.section .note.GNU-stack\n')
    (tmp_path / "noise").write_bytes(random.Random(1).randbytes(200000))
    execute("cc", "-g", PROGRAMS / "puppet.c", source, "-o", program, cwd=tmp_path)
    execute("objcopy", f"--compress-debug-sections={packing}", program)
    result = execute("prlimit", f"--as={50 << 20}", "sh", "-c", 'echo 1000 | "$@"', "sh",
                     BUILD / "tests/symbols/resolve", program)
    assert "ran out of memory" in result.stderr


def test_too_little_memory_is_not_blamed_on_the_file(tmp_path):
    text = b'{"a":[' + b"{}," * 2000000 + b"0]}"
    (tmp_path / "recording.json.gz").write_bytes(gzip.compress(text))
    result = execute("prlimit", f"--as={100 << 20}", HEAPPROF, "report", tmp_path, status=2)
    assert "out of memory" in result.stderr and "damaged" not in result.stderr
