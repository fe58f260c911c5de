//! `defmt-log FIRMWARE` prints the `defmt` frames on its standard input as lines of text.

use std::error::Error;
use std::io::Read;

use defmt_decoder::{DecodeError, Table};

fn main() -> Result<(), Box<dyn Error>> {
    let firmware = std::fs::read(
        std::env::args_os()
            .nth(1)
            .ok_or("usage: defmt-log FIRMWARE")?,
    )?;
    let table = Table::parse(&firmware)?.ok_or("the firmware does not use defmt")?;
    let mut decoder = table.new_stream_decoder();
    let mut bytes = [0; 4096];
    loop {
        match decoder.decode() {
            Err(DecodeError::UnexpectedEof) => match std::io::stdin().read(&mut bytes)? {
                0 => return Ok(()),
                count => decoder.received(&bytes[..count]),
            },
            frame => println!("{}", frame?.display_message()),
        }
    }
}
