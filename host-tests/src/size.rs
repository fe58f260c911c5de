//! Counts the [`Size`] of a finished function.

use dagling_targets::{Block, Function, Opcode, Size, Value};

/// The least size that covers `function`. A constant that fits in its handle is not counted, so
/// this may be less than the calls of the builder were.
pub fn size_of_function(function: &Function<'_>) -> Size {
    let signature = function.signature();
    let own_list = signature.params.len().max(signature.results.len());
    let blocks = (0..function.block_count() as u32).map(Block);
    let most_phis = blocks.map(|block| function.phis(block).count()).max();
    let mut longest_list = own_list.max(most_phis.unwrap_or(0));
    let mut operands = signature.params.len() + signature.results.len();
    let mut cases = 0;
    let mut long_operations = 0;
    for inst in (0..function.value_count() as u32).map(|index| function.inst(Value(index))) {
        operands += function.operands(&inst).len();
        long_operations += u32::from(Size::is_long(inst.opcode()));
        match inst.opcode() {
            Opcode::Phi => operands += function.incoming(&inst).len(),
            Opcode::Switch | Opcode::IndirectJump => cases += function.cases(&inst).len(),
            Opcode::Call => {
                let callee = function.signature_of(function.call_site(&inst));
                operands += callee.results.len();
                longest_list = longest_list
                    .max(callee.params.len())
                    .max(callee.results.len());
                let copied = callee
                    .params
                    .iter()
                    .filter(|param| param.copied_bytes().is_some());
                long_operations += copied.count() as u32;
            }
            _ => {}
        }
    }
    Size::new(
        function.value_count() as u32,
        (operands + cases) as u32,
        function.block_count() as u32,
        0,
    )
    .with_cases(cases as u32)
    .with_long_operations(long_operations)
    .with_longest_list(longest_list as u32)
}
