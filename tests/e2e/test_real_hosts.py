"""Real programs behave as they do unprofiled, and are followed into all their processes."""

import os
import re
import shutil
import signal
import socket
import urllib.request

import pytest

from harness import DEFAULT_INTERVAL, Profile, execute, profile_run, wait_until
from live import NOBODY

INTERVALS = [DEFAULT_INTERVAL, 4096]

BASH = r"""
trap 'echo trapped' USR1
declare -A table
for i in {1..20000}; do table[key$i]=value$i; done
kill -USR1 $$
coproc cat; echo through >&"${COPROC[1]}"; read -r line <&"${COPROC[0]}"; echo "$line"
diff <(seq 5000 | sort -R | sort -n) <(seq 5000) && echo "${#table[@]} $(echo a | (tr a b))"
for fd in 3 9 10 100 200 255 999 1000 1023; do
  eval "exec $fd>file; echo $fd >&$fd; exec $fd>&-"; cat file
done
(ulimit -f 1 -n 16 -v 200000; /bin/echo limited)
read -r -t 0.05 <> <(:) || echo timed out
no-such-command
exit 3
"""

GIT = r"""
export GIT_CONFIG_GLOBAL=/dev/null GIT_{AUTHOR,COMMITTER}_{NAME=a,EMAIL=a@example.org}
export GIT_{AUTHOR,COMMITTER}_DATE='2020-01-01 00:00 +0000'
set -e; git init -q -b main first; cd first
for round in 1 2 3; do
  for i in {1..30}; do seq $((i * round * 20)) >"$i.txt"; done
  git add .; git commit -qm "round $round"
done
git -c pack.threads=4 gc -q --aggressive
git clone -q --no-local . ../second; cd ../second
git fsck --no-progress; git log --stat; git grep --threads 4 -c 777
"""

PYTHON = """
import concurrent.futures, json, multiprocessing, subprocess, zlib

def work(n):
    return zlib.crc32(zlib.compress(json.dumps([str(i) * 200 for i in range(n)]).encode()))

if __name__ == "__main__":
    sizes = range(500, 4500, 500)
    with concurrent.futures.ThreadPoolExecutor(4) as threads:
        print(list(threads.map(work, sizes)))
        print(list(threads.map(subprocess.getoutput, ["echo one", "echo two"])))
    for method in ("fork", "forkserver", "spawn"):
        with multiprocessing.get_context(method).Pool(2) as pool:
            print(pool.map(work, sizes))
"""

NODE = """
const {Worker, isMainThread, parentPort} = require('worker_threads');
const text = JSON.stringify(Array.from({length: 1e5}, (_, i) => ({i})));
const work = () =>
  require('crypto').createHash('sha256').update(require('zlib').gzipSync(text)).digest('hex');
if (isMainThread) {
  console.log(work(), require('child_process').execSync('echo child').toString());
  new Worker(__filename).on('message', console.log);
} else {
  parentPort.postMessage(work());
}
"""

JAVA = """
import java.util.stream.*;
public class Main {
  static int recurse(int depth) { return recurse(depth + 1) + 1; }
  public static void main(String[] arguments) throws Exception {
    System.out.println(IntStream.range(0, 500000).parallel().mapToObj(Integer::toString)
        .collect(Collectors.toSet()).size());
    try { recurse(0); } catch (StackOverflowError error) { System.out.println("overflow"); }
    System.out.println(java.nio.ByteBuffer.allocateDirect(8 << 20).capacity());
    System.gc();
    System.exit(new ProcessBuilder("echo", "child").inheritIO().start().waitFor());
  }
}
"""

RUST = """
fn main() {
    let worker = std::thread::spawn(|| (0..50000).map(|i| i.to_string()).collect::<Vec<_>>());
    println!("{}", worker.join().unwrap().concat().len());
    std::panic::set_hook(Box::new(|_| ()));
    println!("{}", std::panic::catch_unwind(|| panic!()).is_err());
}
"""

# A file's name and text, the command, its status, and a process that the profile must show.
SCRIPTS = {
    "bash": ("script", BASH, ["bash", "script"], 3, "bash"),
    "git": ("script", GIT, ["bash", "script"], 0, "git"),
    "python": ("job.py", PYTHON, ["/usr/bin/python3", "job.py"], 0, "python3"),
    "node": ("job.js", NODE, ["node", "job.js"], 0, "node"),
    "java": ("Main.java", JAVA, ["java", "Main.java"], 0, "java"),
    "rustc": ("job.rs", RUST, ["sh", "-c", "rustc -O job.rs && cksum job && ./job"], 0, "rustc"),
}


def check_profile(profile, process):
    assert process in {sample.labels["process"] for sample in profile.samples}
    assert "processes not followed: 0" in profile.comments
    assert "may be wrong" not in "".join(profile.warnings)


@pytest.mark.parametrize("name", SCRIPTS)
def test_same_output_and_status(tmp_path, name):
    file, text, command, status, process = SCRIPTS[name]
    folder = tmp_path / "work"

    def fresh_folder():
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        (folder / file).write_text(text)
        return folder

    alone = execute(*command, cwd=fresh_folder(), status=status)
    assert alone.stdout
    for interval in INTERVALS:
        result, profile = profile_run(fresh_folder(), *command, flags=["-i", interval, "--seed", 1],
                                      cwd=folder, status=status)
        assert result.stdout == alone.stdout
        assert result.stderr.partition("heapprof: ")[0] == alone.stderr
        check_profile(profile, process)


NGINX = """
daemon off;
{user}
worker_processes 2;
pid nginx.pid;
error_log error.log warn;
events {{ }}
http {{
  access_log off;
  client_body_temp_path temp; proxy_temp_path temp; fastcgi_temp_path temp;
  uwsgi_temp_path temp; scgi_temp_path temp;
  server {{ listen 127.0.0.1:{port}; root .; gzip on; gzip_types text/plain; }}
}}
"""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def fetch(url):
    try:
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url) as reply:
            return reply.read().decode()
    except OSError:
        return None


@pytest.mark.parametrize("interval", INTERVALS)
def test_nginx_under_load_and_through_a_reload(stage, interval):
    """Only root can have the workers run as another user."""
    port, page, is_root = free_port(), "some text\n" * 500, os.geteuid() == 0
    url = f"http://127.0.0.1:{port}/page.txt"
    (stage.folder / "page.txt").write_text(page)
    (stage.folder / "page.txt").chmod(0o644)
    (stage.folder / "nginx.conf").write_text(
        NGINX.format(port=port, user="user nobody nogroup;" if is_root else ""))
    run = stage.start(stage.heapprof, "run", "-o", "out", "-i", interval, "--socket", stage.socket,
                      "--", "/usr/sbin/nginx", "-p", stage.folder, "-c", "nginx.conf", "-e",
                      "error.log")
    assert wait_until(lambda: fetch(url), "nginx") == page
    master = int((stage.folder / "nginx.pid").read_text())

    workers = set()
    for next_step in (signal.SIGHUP, signal.SIGQUIT):
        def new_workers():
            found = stage.pids() - {master}
            return len(found) == 2 and found.isdisjoint(workers) and found

        current = wait_until(new_workers, "two new workers")
        workers |= current
        load = execute("wrk", "-t1", "-c16", "-d1s", "--timeout", "30s", "-H",
                       "Accept-Encoding: gzip", url).stdout
        assert int(re.search(r"(\d+) requests in", load)[1]) > 0, load
        assert "Socket errors" not in load and "Non-2xx" not in load, load
        assert fetch(url) == page
        owners = {os.stat(f"/proc/{pid}").st_uid for pid in current}
        assert owners == {NOBODY if is_root else os.geteuid()}
        os.kill(master, next_step)

    assert run.wait(60) == 0
    assert (stage.folder / "error.log").read_text() == ""
    profile = Profile(stage.folder / "out" / "exit.pb.gz")
    check_profile(profile, "nginx")
    of_workers = [sample for sample in profile.samples if int(sample.labels["pid"]) in workers]
    allocated, held = (sum(sample.values[value] for sample in of_workers)
                       for value in ("alloc_space", "inuse_space"))
    assert held < allocated
