//! Reads a line from the serial port: a word, and then bytes in hexadecimal.

use crate::board::Uart;

pub enum Command {
    Load,
    Run,
    Interpret,
    Quit,
    Unknown,
}

/// A line of which only the first word has been read.
pub struct Line {
    pub command: Command,
    has_ended: bool,
}

impl Line {
    pub fn start() -> Self {
        let mut word = [0; 10];
        let mut len = 0;
        let last = loop {
            match Uart.read() {
                byte if byte.is_ascii_whitespace() && len == 0 => {}
                byte if byte.is_ascii_whitespace() => break byte,
                byte if len < word.len() => {
                    word[len] = byte;
                    len += 1;
                }
                _ => {}
            }
        };
        let command = match &word[..len] {
            b"load" => Command::Load,
            b"run" => Command::Run,
            b"interpret" => Command::Interpret,
            b"quit" => Command::Quit,
            _ => Command::Unknown,
        };
        let has_ended = matches!(last, b'\n' | b'\r');
        Self { command, has_ended }
    }

    /// Reads the rest of the line into `buffer`. It reads to the end even if it fails.
    pub fn bytes(mut self, buffer: &mut [u8]) -> Result<&mut [u8], &'static str> {
        let mut digits = 0;
        let mut outcome = Ok(());
        while !self.has_ended {
            let character = char::from(Uart.read());
            self.has_ended = matches!(character, '\n' | '\r');
            match (character.to_digit(16), buffer.get_mut(digits / 2)) {
                (Some(digit), Some(byte)) => {
                    *byte = *byte << 4 | digit as u8;
                    digits += 1;
                }
                (Some(_), None) => outcome = Err("too many bytes"),
                (None, _) if character.is_ascii_whitespace() => {}
                (None, _) => outcome = Err("expected hexadecimal digits"),
            }
        }
        outcome?;
        match digits % 2 {
            0 => Ok(&mut buffer[..digits / 2]),
            _ => Err("expected two digits for each byte"),
        }
    }
}
