//! The legalizer and the combiner against the evaluator: every expansion runs, on machines made to
//! need it.

mod combine;
mod evaluator;
mod floats;
mod integers;
mod machine;
mod memory;
mod program;
mod shapes;
mod targets;
mod values;
mod vectors;
