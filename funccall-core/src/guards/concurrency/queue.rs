//! Who is next, and who has the most calls waiting.
//!
//! ```text
//! queue ─┬─ tenant ─┬─ caller ─┬─ call      Members of a line take turns: one who is served and
//!        │          │          └─ call      still has calls goes to its back. A call is served
//!        │          └─ caller ─── call      once, so one caller's calls are served in order.
//!        └─ tenant ─── caller ─── call
//! ```

use std::collections::{BTreeMap, BTreeSet};

/// A tenant, a caller or a call. A later call has a higher id.
pub(super) type Id = u128;

/// The whole queue, or one member's part of it. A path is the ids that lead down from here.
#[derive(Default)]
pub(super) struct Line {
    calls: usize,
    members: BTreeMap<Id, Member>,
    by_position: BTreeMap<u64, Id>,
    by_calls: BTreeSet<Share>,
    last_position: u64,
}

struct Member {
    position: u64,
    line: Line,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Share {
    calls: usize,
    id: Id,
}

impl Line {
    /// The calls that wait at the end of a path, or below it.
    pub(super) fn calls(&self, path: &[Id]) -> usize {
        let Some((id, rest)) = path.split_first() else { return self.calls };
        self.members.get(id).map_or(0, |member| member.line.calls(rest))
    }

    /// The member at the end of a path who has the most calls. Of a caller, it is the last call.
    pub(super) fn longest(&self, path: &[Id]) -> Option<Id> {
        match path.split_first() {
            None => self.by_calls.last().map(|share| share.id),
            Some((id, rest)) => self.members.get(id)?.line.longest(rest),
        }
    }

    pub(super) fn add(&mut self, path: &[Id]) {
        self.calls += 1;
        let Some((&id, rest)) = path.split_first() else { return };
        let mut member = self
            .take_out(id)
            .unwrap_or_else(|| Member { position: self.back(), line: Line::default() });
        member.line.add(rest);
        self.put_in(id, member);
    }

    /// Removes a call that is in the line. The others keep their positions.
    pub(super) fn remove(&mut self, path: &[Id]) {
        self.calls -= 1;
        if let Some((&id, rest)) = path.split_first()
            && let Some(mut member) = self.take_out(id)
        {
            member.line.remove(rest);
            self.put_in(id, member);
        }
    }

    /// Removes the call whose turn it is, and returns its id.
    pub(super) fn serve(&mut self) -> Option<Id> {
        let id = *self.by_position.values().next()?;
        let mut member = self.take_out(id)?;
        self.calls -= 1;
        // A member with no members of its own is a call.
        let Some(call) = member.line.serve() else { return Some(id) };
        member.position = self.back();
        self.put_in(id, member);
        Some(call)
    }

    fn back(&mut self) -> u64 {
        self.last_position += 1;
        self.last_position
    }

    fn take_out(&mut self, id: Id) -> Option<Member> {
        let member = self.members.remove(&id)?;
        self.by_position.remove(&member.position);
        self.by_calls.remove(&Share { calls: member.line.calls, id });
        Some(member)
    }

    /// A member with no calls is forgotten.
    fn put_in(&mut self, id: Id, member: Member) {
        if member.line.calls > 0 {
            self.by_position.insert(member.position, id);
            self.by_calls.insert(Share { calls: member.line.calls, id });
            self.members.insert(id, member);
        }
    }
}
