//! Flags and attributes: checks each word, and decodes those that the optimiser acts on.

use mir_grammar::tree::{Argument, Attribute, Run, TypeKind};
use mir_ir::{Diagnostic, Effects, Flags, Predicate, Promises, Sight, Type};

use crate::lower::{Lower, Result, suggest};
use crate::names::{group_number, unquoted};
use crate::repair::{lost_colon, lost_sigil};
use crate::typing::Class;
use crate::words::{self, Place, Takes};

/// What the attributes of a function or call say of running it.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Conduct {
    ruled_out: Effects,
    pinned: bool,
    /// What `memory(...)` allows, or the older words of one list together. Of two that disagree
    /// either may be meant, so both are allowed.
    memory: Option<(Effects, Sight)>,
    pub never_returns: bool,
    pub must_progress: bool,
    pub null_is_valid: bool,
    pub is_coroutine: bool,
}

impl Conduct {
    /// What a call may do, given what the `callee` alone may.
    pub(crate) fn restrict(self, callee: Effects) -> Effects {
        let untouched =
            self.memory.map(|(allowed, _)| (Effects::READS | Effects::WRITES) - allowed);
        (callee - self.ruled_out - untouched.unwrap_or_default())
            | if self.pinned { Effects::PINNED } else { Effects::empty() }
    }

    /// What a call may do, if nothing else is known.
    pub(crate) fn effects(self) -> Effects {
        self.restrict(Effects::all() - Effects::PINNED)
    }

    /// What a call may read.
    pub(crate) fn sight(self) -> Sight {
        self.memory.map_or(Sight::all(), |(_, seen)| seen)
    }

    fn allow_only(&mut self, accesses: Effects, sight: Sight) {
        let (allowed, seen) = self.memory.unwrap_or((accesses, sight));
        self.memory = Some((allowed & accesses, seen & sight));
    }

    fn include(&mut self, other: Conduct) {
        let both = [self.memory, other.memory].into_iter().flatten();
        self.memory = both.reduce(|a, b| (a.0 | b.0, a.1 | b.1));
        self.ruled_out |= other.ruled_out;
        self.pinned |= other.pinned;
        self.never_returns |= other.never_returns;
        self.must_progress |= other.must_progress;
        self.null_is_valid |= other.null_is_valid;
        self.is_coroutine |= other.is_coroutine;
    }
}

impl Lower<'_> {
    /// The flags after an opcode, each of which must be in the list `allowed`.
    #[inline]
    pub(crate) fn flags(
        &self,
        opcode: &str,
        written: &[Attribute],
        allowed: &str,
    ) -> Result<Flags> {
        written.iter().try_fold(Flags::empty(), |flags, flag| {
            let word = self.text(flag.at);
            match words::contains(allowed, word) {
                true => Ok(flags | Flags::from_keyword(word).unwrap_or_default()),
                false if opcode == "icmp" && Predicate::from_keyword(word).is_some() => self
                    .fail(flag.at, "only a type may follow the predicate; a flag goes before it"),
                false => Err(self.not_among(flag.at, &format!("flag of `{opcode}`"), allowed)),
            }
        })
    }

    /// The error for a word that is not in the list `allowed`.
    #[cold]
    pub(crate) fn not_among(&self, at: Run, noun: &str, allowed: &str) -> Box<Diagnostic> {
        let mut error = self.error(at, format!("`{}` is no {noun}", self.text(at)));
        if !allowed.is_empty() {
            error = error.with_note(format!("the choices are: {allowed}"));
        }
        suggest(error, "", self.text(at), allowed.split(' '))
    }

    pub(crate) fn find<'a>(
        &self,
        attributes: &'a [Attribute<'a>],
        word: &str,
    ) -> Option<&'a Attribute<'a>> {
        attributes.iter().find(|attribute| self.text(attribute.name) == word)
    }

    /// Whether the `attributes` of a function or call state a calling convention.
    pub(crate) fn names_convention(&self, attributes: &[Attribute]) -> bool {
        attributes
            .iter()
            .any(|attribute| Place::Convention.find(self.text(attribute.name)).is_some())
    }

    #[inline]
    pub(crate) fn check_word(&self, place: Place, at: Run, word: &str) -> Result<Takes> {
        place.find(word).ok_or_else(|| {
            let mut error = self.error(at, format!("`{word}` is no {}", place.noun()));
            error.help = match place {
                Place::Parameter => lost_sigil(self.tables.text, self.span(at)),
                _ => lost_colon(self.tables.text, self.span(at)),
            };
            suggest(error, "", word, place.words().map(|(word, _)| word))
        })
    }

    pub(crate) fn check_attributes(
        &mut self,
        place: Place,
        attributes: &[Attribute],
    ) -> Result<()> {
        attributes.iter().try_for_each(|attribute| self.check_attribute(place, attribute))
    }

    pub(crate) fn check_attribute(&mut self, place: Place, attribute: &Attribute) -> Result<()> {
        let word = self.text(attribute.name);
        if word.starts_with(['"', '#']) {
            return Ok(());
        }
        match (self.check_word(place, attribute.name, word)?, attribute.argument) {
            (Takes::Argument, Argument::None) => {
                self.fail(attribute.at, format!("`{word}` needs an argument"))
            }
            (_, Argument::None) => Ok(()),
            (Takes::Nothing, _) => self.fail(attribute.at, format!("`{word}` takes no argument")),
            (_, Argument::Type(ty)) if matches!(ty.kind, TypeKind::Function { .. }) => Ok(()),
            (_, Argument::Type(ty) | Argument::Range(&(ty, ..))) => self.ty(ty).map(drop),
            (_, Argument::Atoms(atoms)) => {
                let allowed = words::inside(word);
                let is_word = |text: &str| text.starts_with(char::is_alphabetic);
                match atoms.iter().find(|&&atom| {
                    is_word(self.text(atom)) && !words::contains(allowed, self.text(atom))
                }) {
                    Some(&atom) => {
                        Err(self.not_among(atom, &format!("argument of `{word}`"), allowed))
                    }
                    None => Ok(()),
                }
            }
        }
    }

    fn numeric_argument(&self, attribute: &Attribute) -> Result<u64> {
        match attribute.argument {
            Argument::Atoms(&[number]) => self.number(number),
            _ => {
                self.fail(attribute.at, format!("`{}` takes one number", self.text(attribute.name)))
            }
        }
    }

    pub(crate) fn alignment(&self, attribute: &Attribute) -> Result<u64> {
        match self.numeric_argument(attribute)? {
            align if align.is_power_of_two() && align <= 1 << 32 => Ok(align),
            _ => self.fail(attribute.at, "an alignment is a power of two, up to 2^32"),
        }
    }

    /// Checks the attributes of a value of type `ty`, and adds what they say to `promises`.
    pub(crate) fn promise(
        &mut self,
        place: Place,
        attributes: &[Attribute],
        ty: Type,
        promises: &mut Promises,
    ) -> Result<()> {
        // The callee's promises hold as well, but within one list only the last of a name counts.
        let Promises { align, dereferenceable, .. } = *promises;
        for attribute in attributes {
            let word = self.text(attribute.name);
            if word == "noundef" && matches!(attribute.argument, Argument::None) {
                promises.noundef = true;
                continue;
            }
            self.check_attribute(place, attribute)?;
            match (word, attribute.argument) {
                ("nonnull", _) => promises.nonnull = true,
                ("noalias", _) => promises.noalias = true,
                ("align", _) => promises.align = align.max(self.alignment(attribute)?),
                ("dereferenceable", _) => {
                    promises.dereferenceable =
                        dereferenceable.max(self.numeric_argument(attribute)?);
                    promises.noundef = true;
                }
                ("dereferenceable_or_null", _) => promises.has_unmodelled = true,
                ("byval", Argument::Type(copied)) => {
                    let edits = self.edits.len();
                    promises.byval = Some(self.sized_type(copied)?);
                    self.edits.truncate(edits);
                }
                ("range", Argument::Range(&(stated, low, high))) => {
                    let stated_type = self.ty(stated)?;
                    self.expect_class(stated.at, Class::Integer, stated_type)?;
                    self.expect_type(stated.at, self.lanes(ty).0, stated_type)?;
                    if let Type::Int(width) = ty {
                        let range = (self.integer(width, low)?, self.integer(width, high)?);
                        // An empty range makes the value poison, which no list of intervals can say.
                        promises.has_unmodelled |= range.0 == range.1;
                        promises.ranges =
                            if range.0 == range.1 { [].into() } else { [range].into() };
                    }
                    continue;
                }
                _ => continue,
            }
            self.expect_class(attribute.at, Class::Pointer, ty)?;
        }
        Ok(())
    }

    /// Checks the attributes of a function or call, and decodes them.
    pub(crate) fn conduct<'a>(
        &mut self,
        place: Place,
        attributes: impl IntoIterator<Item = &'a Attribute<'a>>,
    ) -> Result<Conduct> {
        let (mut conduct, mut older) = (Conduct::default(), Conduct::default());
        let (reads, writes) = (Effects::READS, Effects::WRITES);
        for attribute in attributes {
            self.check_attribute(place, attribute)?;
            match self.text(attribute.name) {
                "readnone" => older.allow_only(Effects::empty(), Sight::all()),
                "readonly" => older.allow_only(reads, Sight::all()),
                "writeonly" => older.allow_only(writes, Sight::all()),
                "argmemonly" | "inaccessiblemem_or_argmemonly" => {
                    older.allow_only(reads | writes, !Sight::GLOBALS)
                }
                "inaccessiblememonly" => older.allow_only(reads | writes, Sight::empty()),
                "memory" => conduct.include(self.memory(attribute)?),
                "nounwind" => conduct.ruled_out |= Effects::UNWINDS,
                "speculatable" => conduct.ruled_out |= Effects::TRAPS,
                "willreturn" => {
                    conduct.ruled_out |= Effects::DIVERGES;
                    conduct.must_progress = true;
                }
                "noreturn" => conduct.never_returns = true,
                "mustprogress" => conduct.must_progress = true,
                "null_pointer_is_valid" => conduct.null_is_valid = true,
                "presplitcoroutine" => conduct.is_coroutine = true,
                "convergent" | "noduplicate" | "nomerge" | "returns_twice" | "strictfp" => {
                    conduct.pinned = true
                }
                // As in LLVM, a group that is never defined is empty.
                group if group.starts_with('#') => {
                    let defined = self.tables.groups.get(group_number(group));
                    conduct.include(defined.copied().unwrap_or_default())
                }
                // Up to LLVM 10 this was a string.
                key if key.starts_with('"') && unquoted(key) == "null-pointer-is-valid" => {
                    conduct.null_is_valid |= matches!(attribute.argument,
                        Argument::Atoms(&[value]) if unquoted(self.text(value)) == "true")
                }
                _ => {}
            }
        }
        conduct.include(older);
        Ok(conduct)
    }

    /// Decodes `memory(read, argmem: none)`, where an access without a kind of memory is for all kinds.
    fn memory(&self, attribute: &Attribute) -> Result<Conduct> {
        let malformed = || self.fail(attribute.at, "write this like `memory(read, argmem: write)`");
        let Argument::Atoms(atoms) = attribute.argument else { return malformed() };
        let (mut allowed, mut seen) = (Effects::empty(), Sight::empty());
        let mut kind = None;
        for &atom in atoms {
            let access = match self.text(atom) {
                "none" => Effects::empty(),
                "read" => Effects::READS,
                "write" => Effects::WRITES,
                "readwrite" => Effects::READS | Effects::WRITES,
                named if named.ends_with(':') && kind.is_none() => {
                    kind = Some(named);
                    continue;
                }
                _ => return malformed(),
            };
            let reads = access.contains(Effects::READS);
            allowed |= access;
            match kind.take() {
                None => seen.set(Sight::all(), reads),
                Some("argmem:") => seen.set(Sight::ARGUMENTS, reads),
                // Any global might be `errno`.
                Some("errnomem:") if reads => seen |= Sight::GLOBALS,
                Some(_) => {}
            }
        }
        match kind {
            Some(_) => malformed(),
            None => Ok(Conduct { memory: Some((allowed, seen)), ..Conduct::default() }),
        }
    }
}
