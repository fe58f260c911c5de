// Runs `threads.ll` in two workers that share one memory.
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { Worker, isMainThread, parentPort, workerData } from "node:worker_threads";

const instantiate = ({ module, memory }) => new WebAssembly.Instance(module, { env: { memory } }).exports;

if (isMainThread) {
  const module = new WebAssembly.Module(readFileSync(process.argv[2]));
  const memory = new WebAssembly.Memory({ initial: 16, maximum: 16, shared: true });
  const main = instantiate({ module, memory });
  const workers = [1, 2].map((step) => new Worker(new URL(import.meta.url), { workerData: { module, memory, step } }));
  console.log("pages", (await Promise.all(workers.map((worker) => once(worker, "message")))).join(" "));
  const results = Promise.all(workers.map((worker) => once(worker, "message")));
  main.open();
  console.log("own", (await results).join(" "));
  console.log(`totals ${main.narrow_total()} ${main.wide_total()}`);
  console.log("waits", [main.wait_narrow(1), main.wait_narrow(600000), main.wait_wide(1n), main.wait_wide(600000n)].join(" "));
} else {
  const own = instantiate(workerData);
  own.__wasm_init_tls((8 + workerData.step) << 16);
  parentPort.postMessage(own.base() >> 16);
  parentPort.postMessage(own.work(workerData.step));
}
