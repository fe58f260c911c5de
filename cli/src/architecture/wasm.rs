//! 32-bit WebAssembly.

use anyhow::{Context, Result};
use dagling_targets::{RelocationModel, Target, Wasm};

use super::description::{Description, GuardPlaces, Request};

pub static DESCRIPTION: Description = Description {
    name: "wasm32",
    triple_names: &["wasm32"],
    environment: None,
    usual_triple: "wasm32-unknown-unknown",
    data_layout: "e-m:e-p:32:32-p10:8:8-p20:8:8-i64:64-i128:128-n32:64-S128-ni:1:10:20",
    pointer_bits: 32,
    usual_relocation_model: RelocationModel::Static,
    catalog: Wasm::CATALOG,
    llvm_features: include_str!("wasm32.txt"),
    other_abis: &[],
    named_abis: None,
    arm_platform: None,
    host_features: None,
    new_target,
    guard: GuardPlaces::NONE,
    elf: None,
};

fn new_target(request: Request<'_>) -> Result<Box<dyn Target>> {
    let target = Wasm::new(request.cpu, request.features).with_context(|| request.to_string())?;
    request.without_profile(target)
}
