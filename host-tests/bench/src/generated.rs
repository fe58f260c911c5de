//! Functions such as a JIT builds: integer arithmetic on recent values, loads and stores, diamonds,
//! loops and calls.
//!
//! They are text, so that llc can have them too. The reader makes one call of the builder for each
//! instruction.

use std::fmt::Write;

use anyhow::Result;
use fastrand::Rng;

/// A module has about this many instructions, whatever the size of its functions.
const MODULE_INSTRUCTIONS: usize = 60_000;
/// An operand is one of this many latest values.
const WINDOW: usize = 8;

struct Writer {
    text: String,
    random: Rng,
    values: Vec<String>,
    instructions: usize,
    block: usize,
}

pub fn module(instructions: usize) -> Result<String> {
    let text = "declare i64 @helper(i64, i64)\n".to_owned();
    let random = Rng::with_seed(1);
    let mut writer = Writer {
        text,
        random,
        values: vec![],
        instructions: 0,
        block: 0,
    };
    (0..MODULE_INSTRUCTIONS / instructions)
        .try_for_each(|number| writer.function(number, instructions))?;
    Ok(writer.text)
}

impl Writer {
    fn function(&mut self, number: usize, instructions: usize) -> Result<()> {
        writeln!(
            self.text,
            "define i64 @f{number}(ptr %memory, i64 %x, i64 %y) nounwind {{\nb0:"
        )?;
        self.values = vec!["%x".into(), "%y".into()];
        self.instructions = 0;
        self.block = 0;
        while let left @ 2.. = instructions.saturating_sub(self.instructions) {
            match self.random.u8(..20) {
                0 | 1 if left > 8 => self.diamond(),
                2 if left > 12 => self.counted_loop(),
                3 => {
                    let [left, right] = self.operands();
                    self.define(&format!("call i64 @helper(i64 {left}, i64 {right})"))
                }
                4..=8 if left > 3 => self.access(),
                _ => self.arithmetic(),
            }?;
        }
        self.line(&format!("ret i64 {}\n}}", self.latest()))
    }

    fn line(&mut self, instruction: &str) -> Result<()> {
        self.instructions += 1;
        Ok(writeln!(self.text, "  {instruction}")?)
    }

    /// Returns the name of the result.
    fn name(&mut self, instruction: &str) -> Result<String> {
        let name = format!("%v{}", self.instructions);
        self.line(&format!("{name} = {instruction}")).map(|()| name)
    }

    fn define(&mut self, instruction: &str) -> Result<()> {
        self.name(instruction).map(|name| self.values.push(name))
    }

    fn latest(&self) -> String {
        self.values[self.values.len() - 1].clone()
    }

    /// The first is the latest value, so that no instruction is dead.
    fn operands(&mut self) -> [String; 2] {
        let last = self.values.len() - 1;
        [
            self.latest(),
            self.values[self.random.usize(last.saturating_sub(WINDOW)..last)].clone(),
        ]
    }

    fn arithmetic(&mut self) -> Result<()> {
        let [left, right] = self.operands();
        let operation = ["add", "sub", "mul", "xor", "or", "shl", "lshr"][self.random.usize(..7)];
        let right = if operation.contains("sh") {
            self.random.u8(1..8).to_string()
        } else {
            right
        };
        self.define(&format!("{operation} i64 {left}, {right}"))
    }

    fn access(&mut self) -> Result<()> {
        let value = self.latest();
        let index = self.random.u8(..);
        let address = self.name(&format!("getelementptr i64, ptr %memory, i64 {index}"))?;
        if self.random.bool() {
            return self.line(&format!("store i64 {value}, ptr {address}"));
        }
        let loaded = self.name(&format!("load i64, ptr {address}"))?;
        self.define(&format!("add i64 {value}, {loaded}"))
    }

    fn start_block(&mut self) -> Result<()> {
        self.block += 1;
        Ok(writeln!(self.text, "b{}:", self.block)?)
    }

    fn diamond(&mut self) -> Result<()> {
        let [left, right] = self.operands();
        let before = self.block;
        let kept = self.values.len();
        let condition = self.name(&format!("icmp ult i64 {left}, {right}"))?;
        self.line(&format!(
            "br i1 {condition}, label %b{}, label %b{}",
            before + 1,
            before + 2
        ))?;
        let mut inputs = vec![];
        for _ in 0..2 {
            self.start_block()?;
            self.arithmetic()?;
            inputs.push(format!("[ {}, %b{} ]", self.latest(), self.block));
            self.values.truncate(kept);
            self.line(&format!("br label %b{}", before + 3))?;
        }
        self.start_block()?;
        self.define(&format!("phi i64 {}", inputs.join(", ")))
    }

    fn counted_loop(&mut self) -> Result<()> {
        let start = self.latest();
        let before = self.block;
        let body = self.block + 1;
        self.line(&format!("br label %b{body}"))?;
        self.start_block()?;
        let count = self.name(&format!(
            "phi i64 [ 0, %b{before} ], [ %count{body}, %b{body} ]"
        ))?;
        self.define(&format!(
            "phi i64 [ {start}, %b{before} ], [ %sum{body}, %b{body} ]"
        ))?;
        self.access()?;
        self.arithmetic()?;
        self.line(&format!("%sum{body} = add i64 {}, {count}", self.latest()))?;
        self.values.push(format!("%sum{body}"));
        self.line(&format!("%count{body} = add i64 {count}, 1"))?;
        let more = self.name(&format!("icmp ne i64 %count{body}, 100"))?;
        self.line(&format!(
            "br i1 {more}, label %b{body}, label %b{}",
            body + 1
        ))?;
        self.start_block()
    }
}
