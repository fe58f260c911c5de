// Runs a WASI command, with the imports that `references.ll` has besides.
import { readFileSync } from "node:fs";
import { WASI } from "node:wasi";

const wasi = new WASI({ version: "preview1", args: process.argv.slice(2), returnOnExit: true });
const host = {
  wrap: (number) => ({ number }),
  unwrap: (wrapped) => wrapped?.number ?? -1,
  chosen: () => instance.exports.chosen,
};
const module = new WebAssembly.Module(readFileSync(process.argv[2]));
const instance = new WebAssembly.Instance(module, { wasi_snapshot_preview1: wasi.wasiImport, host });
process.exit(wasi.start(instance));
