//! Firmware that installs stored code for its own processor, and links no compiler.

#![cfg_attr(target_os = "none", no_std, no_main)]

dagling_flash::firmware!(load_and_install, dagling_targets::Thumb);
