// This waits unless FILL is set, and then fills its heap until V8 ends it. With WORKERS it leaves that to its workers,
// which stop at 90% of their heap limit, so that they are all full at once.
const cluster = require("cluster");
const v8 = require("v8");

const kept = [];
const workers = Number(process.env.WORKERS || 0);
if (cluster.isPrimary && workers > 0) {
  let left = workers;
  const done = () => --left === 0 && (console.log("filled"), process.exit());
  for (let i = 0; i < workers; i++) cluster.fork().on("message", done).on("exit", () => process.exit(1));
} else if (process.env.FILL) {
  const most = workers > 0 ? 0.9 * (v8.getHeapStatistics().heap_size_limit - (5 << 20)) : Infinity;
  while (v8.getHeapStatistics().used_heap_size < most) {
    kept.push(new Array(2048).fill(1.5));
    globalThis.garbage = workers > 0 || new Array(2048).fill(2.5);
  }
  process.send("filled");
}
setTimeout(() => kept.length, 60000);
