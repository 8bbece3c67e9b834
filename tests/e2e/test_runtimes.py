"""A runtime's own heap is named as that; what it takes from malloc is blamed on the user's code."""

import pytest

from harness import execute, heapprof
from recordings import report

LEAKS = {
    "v8": ("leak.js", ["node"], "heapsnapshot", """
        const kept = [];
        const timer = setInterval(() => {
          if (kept.push(new Array(40000).fill(0.5)) === 400) clearInterval(timer);
        }, 10);"""),
    "jvm": ("Leak.java", ["java", "-Xmx1g", "-Xmn8m", "-XX:+UseSerialGC"], "jcmd", """
        public class Leak {
          public static void main(String[] none) throws Exception {
            var kept = new java.util.ArrayList<byte[]>();
            for (int i = 0; i < 500; i++, Thread.sleep(10))
              kept.add(new byte[500000]);
          }
        }"""),
    "ruby": ("leak.rb", ["ruby"], "ObjectSpace", """
        kept = []
        400.times { 5000.times { kept << Object.new }; sleep 0.01 }"""),
    "php": ("leak.php", ["php", "-d", "memory_limit=1G"], "USE_ZEND_ALLOC=0", """<?php
        for ($i = 0; $i < 400; $i++, usleep(10000)) $kept[] = str_repeat("x", 250000);"""),
}


@pytest.mark.parametrize("runtime", LEAKS)
def test_a_managed_heap_blames_no_caller(tmp_path, runtime):
    name, command, next_step, source = LEAKS[runtime]
    (tmp_path / name).write_text(source)
    heapprof("run", "-o", tmp_path / "out", "--", *command, tmp_path / name)
    finding = report(tmp_path / "out")["findings"][0]
    assert (finding["runtime"], finding["function"]) == (runtime, None)
    assert next_step in " ".join(finding["advice"]) and "PYTHON" not in " ".join(finding["advice"])


def test_what_a_ruby_extension_allocates_is_not_rubys_own_heap(tmp_path):
    heapprof("run", "-o", tmp_path, "--", "ruby", "-rfiddle", "-e",
             "300.times { Fiddle::Pointer.malloc(131072); sleep 0.01 }")
    finding = report(tmp_path)["findings"][0]
    assert finding["runtime"] is None and "fiddle" in finding["function"]


def test_node_is_blamed_by_its_own_function_for_buffers(tmp_path):
    (tmp_path / "leak.js").write_text("""
        const kept = [];
        function keepUpload() { return kept.push(Buffer.alloc(400000, 1)); }
        const timer = setInterval(() => keepUpload() === 300 && clearInterval(timer), 10);""")
    heapprof("run", "--jit", "-o", "out", "--", "node", "leak.js", cwd=tmp_path)
    assert report(tmp_path / "out")["findings"][0]["function"] == "keepUpload"


@pytest.mark.parametrize("call, expected", [
    ("C.CString(string(data))", (None, "main.keep")),
    ("kept = append(kept, append([]byte{}, data...))", ("go", None))])
def test_go(tmp_path, call, expected):
    (tmp_path / "main.go").write_text(f"""package main
        // #include <stdlib.h>
        import "C"
        import "time"
        var kept [][]byte
        //go:noinline
        func keep(data []byte) {{ {call} }}
        func main() {{
          data := make([]byte, 400000)
          for i := 0; i < 300; i++ {{ keep(data); time.Sleep(10 * time.Millisecond) }}
        }}""")
    execute("go", "build", "-o", "leak", "main.go", cwd=tmp_path)
    heapprof("run", "-o", tmp_path / "out", "--", tmp_path / "leak")
    finding = report(tmp_path / "out")["findings"][0]
    assert (finding["runtime"], finding["function"]) == expected
