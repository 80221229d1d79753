//! Vector clocks that share their parts, so that passing one along a chain of thousands of blocks stays cheap.

use std::array;
use std::rc::Rc;

use crate::lanes::Lanes;

const DIGIT_BITS: u32 = 3;

/// For each key, a time for each lane; all that the lane did before that time is known to have happened.
#[derive(Clone, Default)]
pub(crate) struct Clock(Option<Rc<Node>>);

/// A trie over the digits of the key, lowest first. A leaf sits as high as the other keys allow.
enum Node {
    Leaf(u64, Lanes<u32>),
    Branch([Clock; 1 << DIGIT_BITS]),
}

fn digit(key: u64, depth: u32) -> usize {
    (key >> (DIGIT_BITS * depth)) as usize % (1 << DIGIT_BITS)
}

impl Clock {
    pub fn single(key: u64, times: Lanes<u32>) -> Self {
        Self(Some(Rc::new(Node::Leaf(key, times))))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    pub fn time(&self, key: u64, lane: usize) -> u32 {
        let (mut clock, mut depth) = (self, 0);
        loop {
            match clock.0.as_deref() {
                Some(Node::Branch(children)) => (clock, depth) = (&children[digit(key, depth)], depth + 1),
                Some(Node::Leaf(found, times)) if *found == key => return times[lane],
                _ => return 0,
            }
        }
    }

    /// Adds all that `other` knows.
    pub fn learn(&mut self, other: &Self) {
        if !other.is_empty() {
            *self = self.joined(other, 0);
        }
    }

    /// With no lane of this key later than its limit.
    pub fn capped(&self, key: u64, limits: &Lanes<u32>) -> Self {
        if (0..limits.len()).all(|lane| self.time(key, lane) <= limits[lane]) {
            return self.clone();
        }
        self.with_times(key, array::from_fn(|lane| self.time(key, lane).min(limits[lane])), 0)
    }

    /// The key must be there.
    fn with_times(&self, key: u64, times: Lanes<u32>, depth: u32) -> Self {
        let Some(Node::Branch(children)) = self.0.as_deref() else { return Self::single(key, times) };
        let (mut children, own) = (children.clone(), digit(key, depth));
        children[own] = children[own].with_times(key, times, depth + 1);
        Self(Some(Rc::new(Node::Branch(children))))
    }

    fn is(&self, other: &Self) -> bool {
        self.0.as_ref().map(Rc::as_ptr) == other.0.as_ref().map(Rc::as_ptr)
    }

    fn children(&self, depth: u32) -> [Self; 1 << DIGIT_BITS] {
        array::from_fn(|index| match self.0.as_deref() {
            Some(Node::Branch(children)) => children[index].clone(),
            Some(Node::Leaf(key, _)) if digit(*key, depth) == index => self.clone(),
            _ => Self::default(),
        })
    }

    /// Returns one of the two wherever it can, so that later joins stop early at the shared parts.
    fn joined(&self, other: &Self, depth: u32) -> Self {
        match (self.0.as_deref(), other.0.as_deref()) {
            (None, _) => other.clone(),
            _ if other.is_empty() || self.is(other) => self.clone(),
            (Some(Node::Leaf(key, mine)), Some(Node::Leaf(other_key, theirs))) if key == other_key => {
                match array::from_fn(|lane| mine[lane].max(theirs[lane])) {
                    latest if latest == *theirs => other.clone(),
                    latest if latest == *mine => self.clone(),
                    latest => Self::single(*key, latest),
                }
            }
            _ => {
                let (mine, theirs) = (self.children(depth), other.children(depth));
                let joined = array::from_fn(|index| mine[index].joined(&theirs[index], depth + 1));
                let equals = |children: &[Self]| children.iter().zip(&joined).all(|(a, b)| a.is(b));
                if equals(&theirs) {
                    other.clone()
                } else if equals(&mine) {
                    self.clone()
                } else {
                    Self(Some(Rc::new(Node::Branch(joined))))
                }
            }
        }
    }
}
