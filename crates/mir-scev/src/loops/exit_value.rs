//! What a value is when its loop is left.
//!
//! If the loop takes `%n - 1` back edges, `{3,+,3}` ends as `3 + 3 * (%n - 1)`, which is `3 * %n`.
//! This needs the exact count: a maximum says nothing of the last trip.

use mir_ir::{Block, Value};
use mir_ssa::Loop;

use crate::values::MAX_SIZE;
use crate::{Expr, Kind, NoCount, NoExitValue, Scev};

impl Scev<'_> {
    /// What `value` is on the last iteration of `l`, if it runs then and is not poison. `l` is any
    /// loop around it. For a pointer this is the address, and its base is defined before `l`.
    ///
    /// ```
    #[doc = include_str!("../doc_setup.txt")]
    /// assert_eq!(scev.exit_value(value("next"), l), Ok(scev.int(32, 12)));
    /// ```
    pub fn exit_value(&self, value: Value, l: Loop) -> Result<Expr, NoExitValue> {
        self.value_on_leaving(value, l, None)
    }

    /// The same when `l` is left from the block `exiting`, whose count is then enough.
    pub fn exit_value_via(
        &self,
        value: Value,
        l: Loop,
        exiting: Block,
    ) -> Result<Expr, NoExitValue> {
        // The loop's count may be a simpler one than that of the exit.
        self.value_on_leaving(value, l, Some(exiting))
            .or_else(|cause| self.exit_value(value, l).or(Err(cause)))
    }

    fn value_on_leaving(
        &self,
        value: Value,
        l: Loop,
        exiting: Option<Block>,
    ) -> Result<Expr, NoExitValue> {
        let mut e = self.expr(value).ok_or(NoExitValue::NotANumber)?;
        let is_inside = |inner: &Loop| self.flow.encloses(l, *inner);
        if let Some(base) =
            self.base(value).filter(|&base| self.loop_of(base).filter(is_inside).is_some())
        {
            return Err(NoExitValue::Varies(base));
        }
        while let Some(inner) = self.term(e).home.filter(is_inside) {
            e = self.last_value(
                value,
                e,
                inner,
                exiting.filter(|&block| self.flow.contains(inner, block)),
            )?;
        }
        Ok(e)
    }

    /// `e`, which `value` equals, on the last iteration of `l`.
    pub(crate) fn last_value(
        &self,
        value: Value,
        e: Expr,
        l: Loop,
        exiting: Option<Block>,
    ) -> Result<Expr, NoExitValue> {
        let count = self.count_via(l, exiting).map_err(|cause| NoExitValue::NoCount(l, cause))?;
        if self.size(count) > MAX_SIZE {
            return Err(NoExitValue::TooLarge);
        }
        let Some(part) = self.varying_part(e, l) else {
            let last =
                self.at_iteration(e, l, count).filter(|&last| self.size(last) <= 4 * MAX_SIZE);
            return last.ok_or(NoExitValue::TooLarge);
        };
        let culprit = if let Kind::Value(leaf) = *self.kind(part) { leaf } else { value };
        let back_edges = self.as_constant(count).filter(|_| self.loop_of(value) == Some(l));
        let by_running =
            back_edges.and_then(|back_edges| self.value_by_running(value, l, back_edges));
        by_running.map(|int| self.constant(int)).ok_or(NoExitValue::Varies(culprit))
    }

    fn count_via(&self, l: Loop, exiting: Option<Block>) -> Result<Expr, NoCount> {
        let counts = self.counts(l);
        let own = exiting.and_then(|block| {
            let place = |exit: &crate::ExitCount| self.flow.position(exit.block());
            let index =
                counts.exits().binary_search_by_key(&self.flow.position(block), place).ok()?;
            counts.exits()[index].exact().ok()
        });
        own.map_or(counts.exact(), Ok)
    }
}
