//! Follows the IR's instructions and values through the rounds of a DAG, for debug information.
//!
//! Each round renumbers the nodes, so what points into the DAG must be forwarded too. This only
//! watches, and changes no node.

use super::{Dag, Val};
use crate::arena::{Region, Vec};
use crate::error::Result;
use crate::ir::Opcode;

/// What has become of one part of a value.
#[derive(Clone, Copy)]
pub enum Track {
    /// It is this part of a node that is not split yet.
    Within(Val, u32),
    Node(Val),
    /// An `Input` with this `aux`.
    Input(u64),
    Constant(u64),
    Lost,
}

pub struct Trail<'s> {
    /// Instructions in order, each with the first node that it or a later one made.
    pub starts: Vec<'s, (u32, u32)>,
    /// Each with the caller's number for it.
    pub tracks: Vec<'s, (u32, Track)>,
    /// The starts that the round has passed.
    passed: usize,
}

impl<'s> Trail<'s> {
    pub fn new(region: Region<'s>) -> Self {
        Self {
            starts: Vec::new(region),
            tracks: Vec::new(region),
            passed: 0,
        }
    }
}

impl Dag<'_> {
    /// Says that the nodes from here on are for the instruction at `index`.
    #[inline]
    pub(crate) fn start_instruction(&mut self, index: u32) -> Result {
        let length = self.len() as u32;
        self.trail
            .get_mut()
            .map_or(Ok(()), |trail| trail.starts.push((index, length)))
    }

    pub(crate) fn follow(&mut self, number: u32, value: Val, part: u32) -> Result {
        let track = self.settled(Track::Within(value, part));
        self.trail
            .get_mut()
            .map_or(Ok(()), |trail| trail.tracks.push((number, track)))
    }

    /// The round has come to the node that was at `index`.
    #[inline]
    pub(super) fn pass_node(&mut self, index: usize) {
        let length = self.len() as u32;
        let Some(trail) = self.trail.get_mut() else {
            return;
        };
        while let Some((_, start)) = trail
            .starts
            .get_mut(trail.passed)
            .filter(|(_, start)| *start as usize <= index)
        {
            *start = length;
            trail.passed += 1;
        }
    }

    #[inline]
    pub(super) fn before_round(&mut self) {
        self.map_tracks(|dag, node| (dag.uses(node) > 0).then_some(node));
    }

    #[inline]
    pub(super) fn after_round(&mut self) {
        self.pass_node(usize::MAX);
        self.trail
            .get_mut()
            .into_iter()
            .for_each(|trail| trail.passed = 0);
        self.map_tracks(|dag, node| {
            dag.previous
                .nodes
                .get(node.index())
                .map(|pair| pair.args[node.result()])
        });
    }

    #[inline]
    fn map_tracks(&mut self, map: fn(&Self, Val) -> Option<Val>) {
        if !self.trail.is_some() {
            return;
        }
        let Some(mut trail) = self.trail.take() else {
            return;
        };
        for (_, track) in trail.tracks.iter_mut() {
            *track = self.settled(match *track {
                Track::Within(node, part) => {
                    map(self, node).map_or(Track::Lost, |node| Track::Within(node, part))
                }
                Track::Node(node) => map(self, node).map_or(Track::Lost, Track::Node),
                other => other,
            });
        }
        self.trail = crate::support::DebugOnly::new(Some(trail));
    }

    /// Looks through joins and inputs now, since they are gone once their last user is.
    fn settled(&self, track: Track) -> Track {
        let (value, is_part) = match track {
            Track::Within(value, part) if self.matches(value, Opcode::Join).is_some() => {
                (self.operand(self.node(value), part as usize), true)
            }
            Track::Within(value, _) => (value, self.legality.is_legal_type(self.ty(value))),
            Track::Node(value) => (value, true),
            _ => return track,
        };
        let node = self.node(value);
        let is_whole = is_part || self.legality.layout(node.ty).count == 1;
        match node.opcode {
            Opcode::Nop => Track::Lost,
            Opcode::Input => Track::Input(node.aux),
            Opcode::Const if is_whole && node.ty.bits() <= 64 && !node.ty.is_vector() => {
                Track::Constant(node.aux)
            }
            _ if is_part => Track::Node(value),
            _ => track,
        }
    }
}
