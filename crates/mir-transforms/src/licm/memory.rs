//! Whether a loop may write what an instruction reads.
//!
//! ```text
//! define void @f(ptr noalias %list) {
//!   %data = load ptr, ptr %list       ; reads the object %list
//!   store i8 0, ptr %data             ; writes some object, but not that one
//! ```
//!
//! Each pointer is traced to the *object* that it points into, and different objects do not overlap.
//! A slot or `noalias` parameter is *private* if it is only loaded from and stored to. A pointer that
//! cannot be traced may point into any other object.
//!
//! Sound because no such pointer is derived from a private object. So it cannot reach a slot at all,
//! and `noalias` makes it undefined behaviour to reach the same written memory both ways.

use mir_ir::{Builtin, CastOp, Constant, Effects, GlobalId, GlobalKind, Inst, Value, ValueMap};
use mir_ssa::{Flow, Loop, LoopMap};
use smallvec::SmallVec;

/// A loop that writes more objects than this is taken to write anything.
const MAX_OBJECTS: usize = 8;

#[derive(Clone, Copy, Default, PartialEq)]
enum Object {
    /// A stack slot, or what a `noalias` parameter points to.
    Local(Value),
    Global(GlobalId),
    #[default]
    Untraced,
}

/// What a loop may write.
#[derive(Clone)]
enum Writes {
    Only(SmallVec<[Object; MAX_OBJECTS]>),
    Anything,
}

impl Writes {
    fn add(&mut self, object: Object) {
        match self {
            Writes::Only(objects) if objects.contains(&object) => {}
            Writes::Only(objects) if objects.len() < MAX_OBJECTS => objects.push(object),
            _ => *self = Writes::Anything,
        }
    }
}

pub(super) struct Memory<'f> {
    flow: &'f Flow<'f>,
    /// For the results of instructions, and for parameters.
    objects: ValueMap<Object>,
    /// The local objects that are not private: their address is stored, passed, merged or looked at.
    escapes: ValueMap<bool>,
    writes: LoopMap<Writes>,
}

impl<'f> Memory<'f> {
    pub fn new(flow: &'f Flow<'f>) -> Self {
        let writes = LoopMap::filled(Writes::Only(SmallVec::new()), flow.loops().len());
        let mut memory =
            Self { flow, objects: ValueMap::default(), escapes: ValueMap::default(), writes };
        memory.trace_pointers();
        memory.find_escapes();
        memory.find_writes();
        memory
    }

    /// Whether running `l` may write anything at all.
    pub fn is_written_by(&self, l: Loop) -> bool {
        !matches!(&self.writes[l], Writes::Only(written) if written.is_empty())
    }

    /// Whether running `l` may change what `reader` reads.
    pub fn may_change(&self, l: Loop, reader: &Inst) -> bool {
        match (&self.writes[l], reader) {
            (Writes::Only(written), &Inst::Load(pointer, _)) => {
                written.iter().any(|&object| self.may_overlap(object, self.object(pointer)))
            }
            _ => self.is_written_by(l),
        }
    }

    fn may_overlap(&self, a: Object, b: Object) -> bool {
        match (a, b) {
            (Object::Local(local), Object::Untraced) | (Object::Untraced, Object::Local(local)) => {
                self.escapes[local]
            }
            (Object::Untraced, _) | (_, Object::Untraced) => true,
            _ => a == b,
        }
    }

    fn object(&self, pointer: Value) -> Object {
        let function = self.flow.function();
        let Some(&Constant::Address(id, _)) = function.as_constant(pointer) else {
            return self.objects[pointer];
        };
        let global = function.context().global(id);
        let is_own = matches!(global.kind, GlobalKind::Variable(_)) && !global.replaceable;
        if is_own { Object::Global(id) } else { Object::Untraced }
    }

    fn trace_pointers(&mut self) {
        let function = self.flow.function();
        for &parameter in function.parameters().iter().filter(|&&it| function.promises(it).noalias)
        {
            self.objects[parameter] = Object::Local(parameter);
        }
        for (value, inst) in self.flow.order().iter().flat_map(|&block| function.insts(block)) {
            match inst {
                Inst::Alloca(..) => self.objects[value] = Object::Local(value),
                Inst::Gep(..) | Inst::Cast(CastOp::BitCast, _) => {
                    self.objects[value] = self.object(inst.operands()[0]);
                }
                _ => {}
            }
        }
    }

    fn find_escapes(&mut self) {
        let function = self.flow.function();
        for (_, inst) in self.flow.order().iter().flat_map(|&block| function.insts(block)) {
            let given_away = match inst {
                Inst::Gep(..) | Inst::Cast(CastOp::BitCast, _) => &[],
                // A device may see the address of a volatile access.
                Inst::Load(_, access) if !access.volatile => &[],
                Inst::Store([stored, _], access) if !access.volatile => {
                    std::slice::from_ref(stored)
                }
                _ if inst.marks_lifetime() => &[],
                _ => inst.operands(),
            };
            for &pointer in given_away {
                if let Object::Local(local) = self.objects[pointer] {
                    self.escapes[local] = true;
                }
            }
        }
    }

    fn find_writes(&mut self) {
        let (flow, function) = (self.flow, self.flow.function());
        for &block in flow.order() {
            let Some(l) = flow.loop_of(block) else { continue };
            for (value, inst) in function.insts(block) {
                let target = match inst {
                    Inst::Store([_, pointer], access) if !access.volatile => Some(pointer),
                    // A marker wipes its slot.
                    Inst::Call(call) if inst.marks_lifetime() => call.arguments().last(),
                    // An assumption only pretends to write, so that it stays where it is.
                    _ if inst.builtin() == Some(Builtin::Assume) => continue,
                    _ if function.effects(value).contains(Effects::WRITES) => None,
                    _ => continue,
                };
                match target.map(|&pointer| self.object(pointer)) {
                    Some(object) => self.writes[l].add(object),
                    None => self.writes[l] = Writes::Anything,
                }
            }
        }
        for l in flow.loops().rev() {
            let Some(parent) = flow.parent(l) else { continue };
            match self.writes[l].clone() {
                Writes::Only(objects) => {
                    objects.into_iter().for_each(|it| self.writes[parent].add(it))
                }
                Writes::Anything => self.writes[parent] = Writes::Anything,
            }
        }
    }
}
