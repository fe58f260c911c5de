//! Where the path of an output leads, and whether writing there would destroy something.

use std::fs::{self, File, Metadata};
use std::io;
use std::os::fd::{FromRawFd, RawFd};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use dagling_llvm::{Bump, Outline};
use memmap2::Mmap;

/// As many as Linux follows.
const MOST_LINKS: usize = 40;
/// The entries of these folders stand for the open files of this process.
const DESCRIPTOR_FOLDERS: [&str; 2] = ["/dev/fd", "/proc/self/fd"];

pub fn is_standard_stream(path: &Path) -> bool {
    path.as_os_str() == "-"
}

pub enum Destination {
    /// A file that is open already, such as standard output. Whoever opened it chose where the
    /// bytes go.
    Descriptor(RawFd),
    /// A device or a pipe, which must not be replaced by a file.
    Special(PathBuf),
    /// A file to make or to replace. No part of the path is a link.
    File(PathBuf),
}

impl Destination {
    /// Follows links one at a time, since the last may lead to a descriptor or to a file that is
    /// yet to be made.
    pub fn of(path: &Path) -> Result<Self> {
        if is_standard_stream(path) {
            return Ok(Self::Descriptor(libc::STDOUT_FILENO));
        }
        let mut path = std::path::absolute(path)?;
        for _ in 0..MOST_LINKS {
            let is_folder = [&b"/"[..], b"/."]
                .iter()
                .any(|end| path.as_os_str().as_encoded_bytes().ends_with(end));
            let (folder, name) = path
                .parent()
                .zip(path.file_name())
                .filter(|_| !is_folder)
                .context("it names a folder")?;
            let folder = folder.canonicalize()?;
            if let Some(descriptor) = name.to_str().and_then(|number| number.parse().ok())
                && DESCRIPTOR_FOLDERS
                    .iter()
                    .any(|known| fs::canonicalize(known).is_ok_and(|known| known == folder))
            {
                return Ok(Self::Descriptor(descriptor));
            }
            let entry = folder.join(name);
            match entry.symlink_metadata() {
                // The link to another process's pipe names no file, and only the system can follow
                // it.
                Ok(_) if folder.starts_with("/proc") => return Ok(Self::Special(entry)),
                Ok(found) if found.is_symlink() => path = folder.join(entry.read_link()?),
                Ok(found) if !found.is_file() => return Ok(Self::Special(entry)),
                Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error.into()),
                _ => return Ok(Self::File(entry)),
            }
        }
        bail!("it leads through too many links")
    }

    /// The regular file that is there now.
    fn existing_file(&self) -> Option<Metadata> {
        let found = match self {
            Self::Descriptor(descriptor) => duplicate(*descriptor).and_then(|file| file.metadata()),
            Self::Special(path) | Self::File(path) => path.metadata(),
        };
        found.ok().filter(Metadata::is_file)
    }

    /// Whether writing both would lose one of them.
    fn collides_with(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::File(one), Self::File(other)) if one == other => true,
            // One follows the other in the stream.
            (Self::Descriptor(one), Self::Descriptor(other)) if one == other => false,
            _ => is_same_file(self.existing_file(), other.existing_file()),
        }
    }
}

/// Another handle on an open file, with the same position in it.
pub fn duplicate(descriptor: RawFd) -> io::Result<File> {
    // SAFETY: this call checks the number itself, and changes nothing about the file.
    match unsafe { libc::fcntl(descriptor, libc::F_DUPFD_CLOEXEC, 0) } {
        -1 => Err(io::Error::last_os_error()),
        // SAFETY: the new descriptor is open, and nothing else owns it.
        copy => Ok(unsafe { File::from_raw_fd(copy) }),
    }
}

fn is_same_file(one: Option<Metadata>, other: Option<Metadata>) -> bool {
    one.zip(other)
        .is_some_and(|(one, other)| (one.dev(), one.ino()) == (other.dev(), other.ino()))
}

/// Fails if one of `outputs` would replace `input`, another of them, or a file that holds IR.
///
/// This comes before the input is read, so that a mistaken command does not first wait for standard
/// input.
pub fn check_outputs<'p>(input: &Path, outputs: impl IntoIterator<Item = &'p Path>) -> Result<()> {
    let input = match is_standard_stream(input) {
        true => Destination::Descriptor(libc::STDIN_FILENO).existing_file(),
        false => input.metadata().ok(),
    };
    let mut earlier = vec![];
    for path in outputs {
        let mut check = || {
            let destination = Destination::of(path)?;
            ensure!(
                !is_same_file(input.clone(), destination.existing_file()),
                "it is the input"
            );
            ensure!(
                !earlier.iter().any(|other| destination.collides_with(other)),
                "another output goes there too"
            );
            if let Destination::File(file) = &destination {
                ensure!(
                    !holds_ir(file),
                    "it holds LLVM IR; remove it first if it is meant to be replaced"
                );
            }
            earlier.push(destination);
            Ok(())
        };
        check().with_context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(())
}

fn holds_ir(path: &Path) -> bool {
    // SAFETY: as with the input, this relies on nobody changing the file meanwhile.
    let Ok(bytes) = File::open(path).and_then(|file| unsafe { Mmap::map(&file) }) else {
        return false;
    };
    // A build with link-time optimization leaves bitcode in its objects, and those are there to be
    // replaced.
    let is_object = path.extension().is_some_and(|extension| extension == "o");
    Outline::starts_as_text(&bytes, &Bump::new()) || Outline::is_bitcode(&bytes) && !is_object
}
