//! Compiles `.rules` files into the tables that the matcher reads.
