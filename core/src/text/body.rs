//! The body of a function: its names, its blocks and its phis.

use super::attributes::{self, ParamAttributes};
use super::calls::Argument;
use super::cursor::{Cursor, Name};
use super::globals::Header;
use super::instructions::Mnemonic;
use super::module::expect_end;
use super::operands::ConstantKey;
use super::records::{RecordKind, Records};
use super::types::{Composite, Ty, Types};
use super::{
    Bump, Contents, Description, GlobalId, LabelId, Map, Metadata, Module, TextError, Vec, clear_map, new_map,
};
use crate::arena::Arena;
use crate::error::{Error, Result};
use crate::ir::{Block, Builder, Function, Param, Signature, Value};
use crate::{ensure, fault};

/// What a local name stands for.
#[derive(Clone, Copy)]
pub(super) struct Local {
    pub ty: Ty,
    /// A `Value`, a `Block`, or where an aggregate starts in `FunctionReader::leaves`.
    pub handle: u32,
    pub state: State,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum State {
    Unseen,
    /// Used before its definition, so far through placeholders.
    Awaited,
    Defined,
    /// A large aggregate; the handle is the address of its bytes.
    InMemory,
}

const UNSEEN: Local = Local { ty: Ty::VOID, handle: 0, state: State::Unseen };

/// A phi whose inputs are read once every name is defined.
struct PendingPhi {
    ty: Ty,
    /// The phi of the first leaf. The others follow it.
    first: Value,
    at: usize,
}

/// Reads the functions of a module, one at a time. It holds the tables that they all reuse.
pub struct FunctionReader<'s> {
    numbered: Vec<'s, Local>,
    named: Map<'s, Name<'s>, Local>,
    /// Each name that was used before its definition, with the place of that use.
    awaited: Vec<'s, (Name<'s>, usize)>,
    phis: Vec<'s, PendingPhi>,
    /// The phi, the block and the value of each input.
    phi_inputs: Vec<'s, (Value, Block, Value)>,
    /// The first value that each instruction may have made, and its place.
    statements: Vec<'s, (Value, usize)>,
    labels: Vec<'s, (LabelId, Block)>,
    pub(super) leaves: Vec<'s, Value>,
    pub(super) constants: Map<'s, ConstantKey, Value>,
    /// The flattened operands, then results, of the current instruction.
    pub(super) values: Vec<'s, Value>,
    pub(super) arguments: Vec<'s, Argument<'s>>,
    pub(super) params: Vec<'s, Param>,
    pub(super) edges: Vec<'s, (Block, Value)>,
    pub(super) targets: Vec<'s, Block>,
    pub(super) mask: Vec<'s, u16>,
    pub(super) records: Records<'s>,
    source: &'s [u8],
    function_start: usize,
}

/// A function being read.
pub(super) struct Body<'r, 's, 'a> {
    pub text: Cursor<'s>,
    pub module: &'r mut Module<'s>,
    pub tables: &'r mut FunctionReader<'s>,
    pub builder: Builder<'a>,
    pub id: GlobalId,
    pub header: &'s Header<'s>,
    /// The module's, if the function has debug information.
    pub metadata: Option<Metadata<'s>>,
    /// `None` after a terminator.
    pub block: Option<Block>,
    /// Where the text's first block went, if constant expressions in phis needed a block before it.
    pub displaced_entry: Option<Block>,
    next_number: u32,
}

impl<'s> FunctionReader<'s> {
    /// A reader whose tables are in `bump`.
    pub fn new(bump: &'s Bump) -> Self {
        Self {
            numbered: Vec::new_in(bump),
            named: new_map(bump),
            awaited: Vec::new_in(bump),
            phis: Vec::new_in(bump),
            phi_inputs: Vec::new_in(bump),
            statements: Vec::new_in(bump),
            labels: Vec::new_in(bump),
            leaves: Vec::new_in(bump),
            constants: new_map(bump),
            values: Vec::new_in(bump),
            arguments: Vec::new_in(bump),
            params: Vec::new_in(bump),
            edges: Vec::new_in(bump),
            targets: Vec::new_in(bump),
            mask: Vec::new_in(bump),
            records: Records::new(bump),
            source: &[],
            function_start: 0,
        }
    }

    /// Empties `arena`, and builds and verifies there the function `id`.
    pub fn read<'a>(
        &mut self,
        module: &mut Module<'s>,
        id: GlobalId,
        arena: &'a mut Arena<'_>,
    ) -> Result<Function<'a>, TextError<'s>> {
        let source = module.source;
        let global = module.globals.get(id.index()).filter(|global| matches!(global.contents, Contents::Function));
        let Some(header) = global.and_then(|global| global.header) else {
            return Err(TextError::at_token(&[], 0, fault!(Invalid, "the module defines no such function")));
        };
        let metadata = module.metadata.filter(|_| global.is_some_and(|global| global.debug.is_some()));
        self.clear();
        (self.source, self.function_start) = (source, header.start);
        let mut text = module.cursor(&(header.start..header.body.end));
        let builder = match self.signature(&mut text, &mut module.types, header) {
            Ok(signature) => Builder::new(arena, &signature),
            Err(fault) => return Err(TextError::at_token(source, text.at, fault)),
        };
        let (block, displaced_entry) = (None, None);
        let mut body =
            Body { text, module, tables: self, builder, id, header, metadata, block, displaced_entry, next_number: 0 };
        let outcome = body.read();
        let Body { text, builder, .. } = body;
        match (builder.error(), outcome) {
            // The builder's error comes first, since the reader may trip over the void values that follow one.
            (Some(error), _) => {
                let at = self.statements.last().map_or(header.start, |&(_, at)| at);
                Err(TextError::at_statement(source, at, error))
            }
            (None, Err(fault)) => Err(TextError::at_token(source, text.at, fault)),
            (None, Ok(())) => builder.finish().map_err(|error| self.locate(error)),
        }
    }

    /// The signature of the function `id`, which need not be defined.
    pub fn signature_of(&mut self, module: &mut Module<'s>, id: GlobalId) -> Result<Signature<'_>, TextError<'s>> {
        let Some(header) = module.globals.get(id.index()).and_then(|global| global.header) else {
            return Err(TextError::at_token(&[], 0, fault!(Invalid, "the module has no such function")));
        };
        let (source, mut text) = (module.source, module.cursor(&(header.start..header.body.end)));
        self.signature(&mut text, &mut module.types, header)
            .map_err(|fault| TextError::at_token(source, text.at, fault))
    }

    /// Places an error about the latest function at the instruction that it names, or else at the function.
    pub fn locate(&self, error: Error) -> TextError<'s> {
        let made = |value: Value| self.statements.iter().take_while(|&&(first, _)| first <= value).last();
        let at = error.value().and_then(made).map_or(self.function_start, |&(_, at)| at);
        TextError::at_statement(self.source, at, error)
    }

    /// The blocks of the latest function whose addresses initializers hold.
    pub fn labels(&self) -> &[(LabelId, Block)] {
        &self.labels
    }

    /// What the tags of the latest function's variable ranges stand for.
    pub fn descriptions(&self) -> &[Description] {
        &self.records.descriptions
    }

    /// The first value that the instruction being read may make, and its place.
    pub(super) fn latest_statement(&self) -> Option<(Value, usize)> {
        self.statements.last().copied()
    }

    /// How many instructions the text of the latest function has.
    pub fn instruction_count(&self) -> usize {
        self.statements.len()
    }

    fn clear(&mut self) {
        self.records.clear();
        clear_map(&mut self.named);
        clear_map(&mut self.constants);
        self.numbered.clear();
        self.awaited.clear();
        self.phis.clear();
        self.phi_inputs.clear();
        self.statements.clear();
        self.labels.clear();
        self.leaves.clear();
    }

    fn signature(
        &mut self,
        text: &mut Cursor<'s>,
        types: &mut Types<'s>,
        header: &Header<'s>,
    ) -> Result<Signature<'_>> {
        header.attributes.check_definable(text)?;
        let convention = attributes::supported(header.convention, text)?;
        self.params.clear();
        self.flatten_param(types, header.result, header.result_attributes)?;
        let result_count = self.params.len();
        header.params.iter().try_for_each(|formal| self.flatten_param(types, formal.ty, formal.attributes))?;
        let (results, params) = self.params.split_at(result_count);
        Ok(Signature { params, results, fixed_params: header.is_variadic.then_some(params.len()), convention })
    }

    /// Adds the leaves of a parameter or a result to `params`.
    #[inline]
    pub(super) fn flatten_param(&mut self, types: &mut Types<'s>, ty: Ty, attributes: ParamAttributes) -> Result {
        let count = types.leaf_count(ty)?;
        ensure!(
            self.params.len() <= 2 * crate::limits::PARAMS as usize,
            Limit,
            "a signature passes the limit of 4,096 parameters"
        );
        for position in 0..count {
            let param = attributes.describe(types.leaf_at(ty, position)?.0)?;
            let leads = position == 0 && count > 1 && matches!(types.composite(ty), Some(Composite::Array { .. }));
            self.params.push(if leads { param.leading_array(count.try_into().unwrap_or(u16::MAX)) } else { param });
        }
        Ok(())
    }
}

/// Names.
impl<'s> Body<'_, 's, '_> {
    #[inline(always)]
    pub fn local(&mut self, name: Name<'s>) -> &mut Local {
        match name {
            Name::Number(number) if (number as usize) < self.tables.numbered.len() => {
                &mut self.tables.numbered[number as usize]
            }
            _ => self.other_local(name),
        }
    }

    #[inline(never)]
    fn other_local(&mut self, name: Name<'s>) -> &mut Local {
        match name {
            // Numbers are dense in any text that LLVM wrote. A stray large one must not size the table.
            Name::Number(number) if (number as usize) < self.header.body.len() => {
                self.tables.numbered.resize(self.header.body.len().min(number as usize + 64), UNSEEN);
                &mut self.tables.numbered[number as usize]
            }
            _ => self.tables.named.entry(name).or_insert(UNSEEN),
        }
    }

    /// Reads a local name that is used as `ty`.
    #[inline(always)]
    pub fn use_local(&mut self, ty: Ty) -> Result<Local> {
        let (at, name) = (self.text.at, self.text.name()?);
        let local = *self.local(name);
        if local.ty == ty { Ok(local) } else { self.use_early(name, ty, at) }
    }

    #[inline(never)]
    pub fn use_early(&mut self, name: Name<'s>, ty: Ty, at: usize) -> Result<Local> {
        match *self.local(name) {
            Local { state: State::Unseen, .. } => {}
            local if local.ty == ty => return Ok(local),
            _ => return self.text.blame(at, fault!(Invalid, "a name is used with two types")),
        }
        let handle = if ty == Ty::LABEL {
            self.builder.block().0
        } else if let Some(leaf) = ty.leaf() {
            self.builder.placeholder(leaf).0
        } else {
            let start = self.tables.leaves.len();
            for position in 0..self.module.types.leaf_count(ty)? {
                let (leaf, _) = self.module.types.leaf_at(ty, position)?;
                self.tables.leaves.push(self.builder.placeholder(leaf));
            }
            start as u32
        };
        self.tables.awaited.push((name, at));
        let local = Local { ty, handle, state: State::Awaited };
        *self.local(name) = local;
        Ok(local)
    }

    /// Gives `name`, or else the next number, its meaning. Returns what earlier uses took it for.
    #[inline]
    fn claim(&mut self, name: Option<Name<'s>>, local: Local) -> Result<Option<u32>> {
        let name = name.unwrap_or(Name::Number(self.next_number));
        if let Name::Number(number) = name {
            self.next_number = number.saturating_add(1);
        }
        match core::mem::replace(self.local(name), local) {
            Local { state: State::Unseen, .. } => Ok(None),
            Local { state: State::Awaited, ty, handle } => {
                ensure!(ty == local.ty, Invalid, "a name is used with two types");
                ensure!(
                    local.state != State::InMemory,
                    Limit,
                    "an aggregate used before its load passes the limit of 256 scalars"
                );
                Ok(Some(handle))
            }
            _ => Err(fault!(Invalid, "a name is defined twice")),
        }
    }

    #[inline]
    fn define(&mut self, name: Option<Name<'s>>, local: Local) -> Result {
        let Some(earlier) = self.claim(name, local)? else { return Ok(()) };
        if local.ty.leaf().is_some() {
            self.builder.bind(Value(earlier), Value(local.handle));
            return Ok(());
        }
        for position in 0..self.module.types.leaf_count(local.ty)? {
            let leaf = |start: u32| self.tables.leaves[(start + position) as usize];
            self.builder.bind(leaf(earlier), leaf(local.handle));
        }
        Ok(())
    }

    /// The value of `ty` whose leaves are in `tables.values` from `start` on.
    #[inline]
    pub fn gather(&mut self, ty: Ty, start: usize) -> Local {
        let FunctionReader { values, leaves, .. } = self.tables;
        if let (Some(_), Some(value)) = (ty.leaf(), values.get(start)) {
            return Local { ty, handle: value.0, state: State::Defined };
        }
        let handle = leaves.len() as u32;
        leaves.extend_from_slice_copy(&values[start..]);
        Local { ty, handle, state: State::Defined }
    }

    /// Reads `%name` as a block.
    #[inline]
    pub fn block_name(&mut self) -> Result<Block> {
        ensure!(self.text.peek() == b'%', Invalid, "expected a label");
        Ok(Block(self.use_local(Ty::LABEL)?.handle))
    }

    /// Reads `label %name`.
    #[inline]
    pub fn label(&mut self) -> Result<Block> {
        ensure!(self.text.eat_word(b"label"), Invalid, "expected `label`");
        self.block_name()
    }
}

/// Structure.
impl<'s> Body<'_, 's, '_> {
    fn read(&mut self) -> Result {
        let (declared, attributes) = (&self.header.attributes, self.builder.attributes());
        attributes.frame_pointer = declared.frame_pointer;
        attributes.frame_pointer_unless_leaf = declared.frame_pointer_unless_leaf;
        attributes.probe_stack = declared.probe_stack;
        attributes.profile = self.module.flags.profile_for(declared);
        attributes.no_red_zone = declared.no_red_zone;
        attributes.strict_floats = declared.strict_floats;
        attributes.no_jump_tables = declared.no_jump_tables;
        #[cfg(feature = "debug")]
        if self.module.wants_unwind_rules {
            attributes.unwind_rules =
                self.metadata.is_some() || self.module.globals[self.id.index()].needs_unwind_table();
        }
        self.name_params()?;
        self.text.at = self.header.body.start;
        self.text.expect(b'{')?;
        while self.text.peek() != b'}' {
            self.statement()?;
            if self.builder.has_failed() {
                return Ok(());
            }
        }
        ensure!(self.block.is_none() && !self.tables.statements.is_empty(), Invalid, "expected a terminator");
        self.text.advance(1);
        expect_end(&self.text)?;
        self.forget_source();
        self.read_phi_inputs()?;
        self.take_label_addresses()?;
        for index in 0..self.tables.awaited.len() {
            let (name, at) = self.tables.awaited[index];
            if self.local(name).state == State::Awaited {
                return self.text.blame(at, fault!(Invalid, "a name is not defined"));
            }
        }
        self.metadata.into_iter().for_each(|metadata| self.read_records(&metadata));
        Ok(())
    }

    fn name_params(&mut self) -> Result {
        let mut position = 0;
        for formal in self.header.params {
            ensure!(formal.ty != Ty::VOID, Invalid, "a parameter is void");
            self.tables.values.clear();
            for _ in 0..self.module.types.leaf_count(formal.ty)? {
                self.tables.values.push(self.builder.param(position));
                position += 1;
            }
            let local = self.gather(formal.ty, 0);
            self.define(formal.name, local)?;
        }
        Ok(())
    }

    #[inline]
    fn statement(&mut self) -> Result {
        let at = self.text.at;
        let name = match self.text.peek() {
            b'%' => {
                let name = self.text.name()?;
                self.text.expect(b'=')?;
                Some(name)
            }
            b'#' => return self.debug_record(),
            b'"' | b'0'..=b'9' => return self.labelled_block(),
            _ => None,
        };
        let word = self.text.peek_word();
        if name.is_none() && self.text.ahead(word.len()) == b':' {
            return self.labelled_block();
        }
        let Some(mnemonic) = Mnemonic::of(word) else {
            ensure!(word == b"uselistorder", Invalid, "expected an instruction");
            return self.text.skip_line();
        };
        if self.block.is_none() {
            self.start_block(None)?;
        }
        self.tables.statements.push((Value(self.builder.function().value_count() as u32), at));
        self.tables.values.clear();
        let mnemonic_at = self.text.at;
        self.text.advance(word.len());
        let result = self.instruction(mnemonic, mnemonic_at)?;
        self.attachments()?;
        match result {
            Some(local) => self.define(name, local).or_else(|fault| self.text.blame(at, fault)),
            None if name.is_some() => self.text.blame(at, fault!(Invalid, "an instruction with no result has a name")),
            None => Ok(()),
        }
    }

    fn debug_record(&mut self) -> Result {
        ensure!(self.text.rest().starts_with(b"#dbg_"), Invalid, "expected an instruction");
        self.text.at += b"#dbg_".len();
        let kind = RecordKind::named(self.text.word());
        self.defer_record(kind)
    }

    /// Reads the metadata after an instruction, and returns the node after `!prof`.
    #[inline]
    pub fn attachments(&mut self) -> Result<Option<u64>> {
        let mut profile = None;
        while self.text.eat(b',') {
            self.text.expect(b'!')?;
            if self.text.eat_word(b"prof") {
                profile = Some(self.text.peek_digits(1).0);
            } else if !self.text.eat_word(b"tbaa") {
                let name = self.text.word();
                if let Some(metadata) = self.metadata {
                    self.debug_attachment(&metadata, name)?;
                    continue;
                }
            }
            self.text.skip_metadata()?;
        }
        Ok(profile)
    }

    fn labelled_block(&mut self) -> Result {
        ensure!(self.block.is_none(), Invalid, "expected a terminator");
        let (at, name) = (self.text.at, self.text.bare_name()?);
        ensure!(self.text.eat(b':'), Invalid, "expected `:`");
        self.start_block(Some(name)).or_else(|fault| self.text.blame(at, fault))
    }

    fn start_block(&mut self, name: Option<Name<'s>>) -> Result {
        let earlier = *self.local(name.unwrap_or(Name::Number(self.next_number)));
        let block = match earlier {
            Local { ty: Ty::LABEL, handle, .. } => Block(handle),
            _ if self.tables.statements.is_empty() => self.builder.entry(),
            _ => self.builder.block(),
        };
        self.claim(name, Local { ty: Ty::LABEL, handle: block.0, state: State::Defined })?;
        self.builder.switch_to(block);
        self.block = Some(block);
        self.forget_source();
        Ok(())
    }

    /// Makes a phi for each leaf, and skips the inputs.
    pub fn phi(&mut self) -> Result<Local> {
        let ty = self.ty()?;
        ensure!(ty != Ty::VOID, Invalid, "a phi is void");
        for position in 0..self.module.types.leaf_count(ty)? {
            let (leaf, _) = self.module.types.leaf_at(ty, position)?;
            self.tables.values.push(self.builder.phi(leaf));
        }
        let first = self.tables.values.first().copied().unwrap_or(Value::NONE);
        self.tables.phis.push(PendingPhi { ty, first, at: self.text.at });
        while self.text.peek() == b'[' {
            self.text.skip_group()?;
            self.text.eat_operand_comma();
        }
        Ok(self.gather(ty, 0))
    }

    fn read_phi_inputs(&mut self) -> Result {
        for index in 0..self.tables.phis.len() {
            let PendingPhi { ty, first, at } = self.tables.phis[index];
            let start = self.tables.phi_inputs.len();
            self.text.at = at;
            while self.text.eat(b'[') {
                self.tables.values.clear();
                self.push_operand(ty)?;
                self.text.expect(b',')?;
                let block = self.block_name()?;
                self.text.expect(b']')?;
                self.text.eat_operand_comma();
                let FunctionReader { values, phi_inputs, .. } = self.tables;
                phi_inputs.extend((0..).zip(&*values).map(|(leaf, &value)| (Value(first.0 + leaf), block, value)));
            }
            self.tables.phi_inputs[start..].sort_unstable();
        }
        if let Some(entry) = self.displaced_entry {
            self.builder.jump(entry);
        }
        let FunctionReader { phi_inputs, edges, .. } = self.tables;
        let renamed = |block| self.displaced_entry.filter(|_| block == Function::ENTRY).unwrap_or(block);
        for inputs in phi_inputs.chunk_by(|one, other| one.0 == other.0) {
            edges.clear();
            edges.extend(inputs.iter().map(|&(_, block, value)| (renamed(block), value)));
            // A block is named once for each of its edges. Equal expressions may have become distinct instructions.
            edges.dedup_by(|one, other| one == other || (one.0 == other.0 && self.displaced_entry.is_some()));
            self.builder.set_incoming(inputs[0].0, edges);
        }
        Ok(())
    }

    fn take_label_addresses(&mut self) -> Result {
        let first = self.module.data_labels.partition_point(|&(function, _)| function < self.id);
        for index in first..self.module.data_labels.len() {
            let (function, label) = self.module.data_labels[index];
            if function != self.id {
                break;
            }
            let block = self.labelled(label)?;
            self.builder.block_address(block);
            self.tables.labels.push((label, block));
        }
        Ok(())
    }

    /// The block that a `blockaddress` names.
    pub fn labelled(&mut self, label: LabelId) -> Result<Block> {
        let label = self.module.labels[label.index()];
        if label.function != self.id {
            return self
                .text
                .blame(label.at, fault!(Unsupported, "code takes the address of another function's block"));
        }
        Ok(Block(self.use_early(label.name, Ty::LABEL, label.at)?.handle))
    }
}
