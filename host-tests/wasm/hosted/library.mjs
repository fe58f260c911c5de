// Loads the shared library made of `library.ll` at two bases.
import { readFileSync } from "node:fs";

const module = new WebAssembly.Module(readFileSync(process.argv[2]));
const cell = (value) => new WebAssembly.Global({ value: "i32", mutable: true }, value);
const [outsideAddress, outsideSlot] = [64, 15];

for (const [__memory_base, __table_base] of [[1024, 1], [40000, 9]]) {
  const memory = new WebAssembly.Memory({ initial: 1 });
  const table = new WebAssembly.Table({ initial: 16, element: "anyfunc" });
  const { exports } = new WebAssembly.Instance(module, {
    env: { memory, __memory_base, __table_base, __indirect_function_table: table, outside_function: () => 0 },
    "GOT.mem": { outside: cell(outsideAddress) },
    "GOT.func": { outside_function: cell(outsideSlot) },
  });
  table.set(outsideSlot, exports.thousands);
  new DataView(memory.buffer).setInt32(outsideAddress + 4, 300, true);
  console.log(`${exports.function_address()} ${exports.digits()} ${exports.data_address() === __memory_base}`);
}
