//! Measures the eBPF front end: on this host beside rbpf, or with the argument `cortex-m4` on that
//! board beside the reference interpreter. It prints the tables of `docs/ebpf.md`.

mod board;
mod host;

use std::process::Command;

use anyhow::{Result, bail, ensure};
use dagling_ebpf::Object;

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../..");

/// A program of `workloads.c`.
struct Workload {
    name: String,
    code: Vec<u8>,
}

fn workloads() -> Result<Vec<Workload>> {
    let mut clang = Command::new("clang-22");
    clang.args(["--target=bpf", "-mcpu=v3", "-O2", "-c", "-o", "-"]);
    let made = clang
        .arg(format!("{ROOT}/host-tests/fixtures/ebpf/workloads.c"))
        .output()?;
    let complaints = String::from_utf8_lossy(&made.stderr);
    ensure!(made.status.success(), "{complaints}");
    let object = Object::parse(&made.stdout)?;
    let extract = |name: &str| {
        let mut code = made.stdout.clone();
        let count = object.link(name, &mut code, |_| None)?.instruction_count();
        code.truncate(8 * count);
        let name = name.to_owned();
        Ok(Workload { name, code })
    };
    object.programs().map(extract).collect()
}

fn main() -> Result<()> {
    let digits = include_str!("../../../fixtures/ebpf/frame.hex");
    let frame = hex::decode(digits.replace('\n', ""))?;
    match std::env::args().nth(1).as_deref() {
        None => host::report(&workloads()?, &frame),
        Some("cortex-m4") => board::report(&workloads()?, &frame),
        Some(_) => bail!("the only argument is `cortex-m4`"),
    }
}
