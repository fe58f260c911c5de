//! Reads the input, and writes the outputs whole or not at all.
//!
//! Each output goes to a temporary file beside its destination, and all are renamed once every one
//! has been written. So a failure leaves the earlier files as they were.

use std::fs::{File, Permissions};
use std::io::{self, BufWriter, Read, Write};
use std::ops::Deref;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use dagling::tools::run_first;
use dagling_llvm::Outline;
use memmap2::MmapOptions;
use tempfile::NamedTempFile;

use crate::destination::{Destination, duplicate, is_standard_stream};

const BUFFER_BYTES: usize = 1 << 16;

/// How messages name the input.
pub fn display_name(path: &Path) -> String {
    if is_standard_stream(path) {
        "<stdin>".to_owned()
    } else {
        path.display().to_string()
    }
}

pub fn read(path: &Path) -> Result<Box<dyn Deref<Target = [u8]>>> {
    let read = || -> io::Result<Box<dyn Deref<Target = [u8]>>> {
        if is_standard_stream(path) {
            let mut bytes = vec![];
            io::stdin().read_to_end(&mut bytes)?;
            Ok(Box::new(bytes))
        } else if path.is_file() {
            // SAFETY: like any compiler that maps its input, this relies on nobody changing the
            // file meanwhile.
            Ok(Box::new(unsafe {
                MmapOptions::new().populate().map(&File::open(path)?)
            }?))
        } else {
            Ok(Box::new(std::fs::read(path)?))
        }
    };
    read().with_context(|| format!("cannot read {}", display_name(path)))
}

/// The same for LLVM IR. Bitcode goes through `llvm-dis`.
pub fn read_ir(path: &Path) -> Result<Box<dyn Deref<Target = [u8]>>> {
    let bytes = read(path)?;
    if !Outline::is_bitcode(&bytes) {
        return Ok(bytes);
    }
    let disassemble = || {
        let mut bitcode = NamedTempFile::new()?;
        bitcode.write_all(&bytes)?;
        let output = run_first(["llvm-dis-22", "llvm-dis"], |command| {
            _ = command.arg(bitcode.path()).args(["-o", "-"])
        });
        let output = output.context("`llvm-dis` is not installed")??;
        ensure!(
            output.status.success(),
            "{:.500}",
            String::from_utf8_lossy(&output.stderr).trim()
        );
        Ok(output.stdout)
    };
    let text = disassemble().with_context(|| {
        format!(
            "{} is LLVM bitcode, which `llvm-dis` must turn into text",
            display_name(path)
        )
    })?;
    Ok(Box::new(text))
}

/// Files that replace earlier ones together, once all of them are written.
#[derive(Default)]
pub struct Outputs(Vec<(NamedTempFile, PathBuf)>);

impl Outputs {
    /// Has `contents` write what is to be at `path`. A stream or a device gets it at once.
    pub fn add(
        &mut self,
        path: &Path,
        contents: impl FnOnce(&mut dyn Write) -> Result<()>,
    ) -> Result<()> {
        // SAFETY: this installs no handler. A write past the limit on file sizes then fails, as one
        // to a full disk does.
        unsafe { libc::signal(libc::SIGXFSZ, libc::SIG_IGN) };
        let buffered = |sink: &mut dyn Write| {
            let mut writer = BufWriter::with_capacity(BUFFER_BYTES, sink);
            contents(&mut writer)?;
            anyhow::Ok(writer.flush()?)
        };
        let write = || {
            let path = match Destination::of(path)? {
                Destination::Descriptor(descriptor) => {
                    return buffered(&mut duplicate(descriptor)?);
                }
                Destination::Special(path) => return buffered(&mut File::create(path)?),
                Destination::File(path) => path,
            };
            let folder = path.parent().unwrap_or(&path);
            let mut file = tempfile::Builder::new()
                .permissions(Permissions::from_mode(0o666))
                .tempfile_in(folder)?;
            crate::allocator::remove_on_exhaustion(file.path());
            buffered(file.as_file_mut())?;
            self.0.push((file, path));
            Ok(())
        };
        write().with_context(|| format!("cannot write {}", path.display()))
    }

    pub fn commit(self) -> Result<()> {
        self.0.into_iter().try_for_each(|(file, path)| {
            file.persist(&path)
                .map(drop)
                .map_err(io::Error::from)
                .with_context(|| format!("cannot write {}", path.display()))
        })
    }
}

/// Replaces the file at `path` by what `contents` writes, or leaves it as it was.
pub fn write(path: &Path, contents: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
    let mut outputs = Outputs::default();
    outputs.add(path, contents)?;
    outputs.commit()
}
