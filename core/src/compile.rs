//! The pipeline.

use crate::error::{Error, Phase};
use crate::{Code, Function, Options, Target, fault};

/// Compiles `function` into `output`, working in the arena that it was built in.
pub fn compile<'o>(
    function: Function<'_>,
    _target: &dyn Target,
    options: &Options<'_>,
    _output: &'o mut [u8],
) -> Result<Code<'o>, Error> {
    options.show("ir", &function.value_count());
    Err(fault!(Unsupported, "there is no back end").during(Phase::Select))
}
