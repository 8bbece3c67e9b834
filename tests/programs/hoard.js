// Keeps 64 MiB from one function and 16 MiB from another. With an argument, ends by SIGKILL.
const kept = [];

function hoardLarge() {
  for (let i = 0; i < 64; i++) kept.push(Buffer.allocUnsafeSlow(1 << 20));
}

function hoardSmall() {
  for (let i = 0; i < 16; i++) kept.push(Buffer.allocUnsafeSlow(1 << 20));
}

hoardLarge();
hoardSmall();
require("fs").writeSync(1, `/tmp/perf-${process.pid}.map\n`);
if (process.argv[2]) {
  // node buffers its jitdump, so a kill loses the latest records: push ours out with others.
  for (let i = 0; i < 3000; i++) new Function(`return ${i}`)();
  process.kill(process.pid, "SIGKILL");
}
process.reallyExit(0);
