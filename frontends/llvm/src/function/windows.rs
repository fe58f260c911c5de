//! What the convention of Windows passes in another form than the text has it.

use dagling_core::ir::{Access, Builder, Opcode, Param, Type, Value};

/// The callee of a `byval` argument gets only the address of its copy.
pub fn adapt_params(params: &mut [Param]) {
    for param in params
        .iter_mut()
        .filter(|param| param.copied_bytes().is_some())
    {
        *param = Param::new(param.ty());
    }
}

/// Makes those copies, and has each float after the `fixed_params` travel as an integer.
#[cold]
pub fn adapt_arguments(
    builder: &mut Builder<'_>,
    params: &mut [Param],
    arguments: &mut [Value],
    fixed_params: Option<usize>,
) {
    const COPY_ALIGNMENT: u32 = 16;
    for (position, (param, argument)) in params.iter_mut().zip(arguments).enumerate() {
        if let Some((size, alignment)) = param.copied_bytes() {
            let copy = builder.stack_slot(size, alignment.max(COPY_ALIGNMENT));
            let bytes = builder.int(Type::I64, size.into());
            builder.memcpy(copy, *argument, bytes, Access::UNALIGNED);
            *argument = copy;
        } else if param.ty().is_float() && fixed_params.is_some_and(|count| position >= count) {
            *param = Param::new(param.ty().as_int());
            *argument = builder.cast(Opcode::Bitcast, *argument, param.ty());
        }
    }
    adapt_params(params);
}
