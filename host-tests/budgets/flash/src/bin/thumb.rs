#![cfg_attr(target_os = "none", no_std, no_main)]

dagling_flash::firmware!(compile_and_install, dagling_targets::Thumb);
