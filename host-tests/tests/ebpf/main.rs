//! The eBPF front end, on this host. `platforms/runtime/ebpf.rs` runs its code on the others, and the
//! fuzz target `ebpf` compares it with the interpreter on generated programs.

mod loading;
mod objects;
mod running;
