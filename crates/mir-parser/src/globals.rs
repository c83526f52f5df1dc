//! Global variables and function headers: what the rest of the module knows of each.

use mir_grammar::tree::{self, Argument, Attribute, Run, Suffix};
use mir_ir::{Effects, Global, GlobalId, GlobalKind, Promises, Signature, Type, Variable};

use crate::attributes::Conduct;
use crate::calls::intrinsic_effects;
use crate::lower::{Lower, Result};
use crate::words::{self, Place};

/// The linkages under which the linker may pick a definition that behaves differently.
const REPLACEABLE: &str = "appending common extern_weak linkonce weak";
/// The words that bind a name to the definition in the same library.
const LOCAL: &str = "dso_local hidden internal private protected";

pub(crate) fn attributes_in<'a>(
    suffixes: &'a [Suffix<'a>],
) -> impl Iterator<Item = &'a Attribute<'a>> {
    suffixes.iter().filter_map(|suffix| {
        if let Suffix::Attribute(attribute) = suffix { Some(*attribute) } else { None }
    })
}

impl Lower<'_> {
    /// Decodes a variable, an alias or a function's header.
    pub(crate) fn global_item(&mut self, item: &tree::Item) -> Result<(GlobalId, Global)> {
        let (name, linkage, kind) = match item {
            tree::Item::Variable(variable) => {
                (variable.name, variable.before, self.variable(variable)?)
            }
            tree::Item::Function(function) => (
                function.name,
                function.before,
                GlobalKind::Function(self.signature(function, |_, _| ())?.0),
            ),
            _ => unreachable!("the first token shows the item to be a global"),
        };
        let id = self.global(name)?;
        let mut global = self.context.global(id).clone();
        global.kind = kind;
        let is_absolute = |suffix: &Suffix| match suffix {
            Suffix::Attachment(attachment) => self.text(attachment.name) == "!absolute_symbol",
            _ => false,
        };
        global.may_be_null = self.find(linkage, "extern_weak").is_some()
            || matches!(item, tree::Item::Variable(it) if it.after.iter().any(is_absolute));
        global.replaceable = self.is_replaceable(linkage);
        Ok((id, global))
    }

    fn is_replaceable(&self, linkage: &[Attribute]) -> bool {
        let has = |list| linkage.iter().any(|word| words::contains(list, self.text(word.name)));
        has(REPLACEABLE) || self.tables.allows_interposition && !has(LOCAL)
    }

    /// A pointer into the `addrspace` among `attributes`, or else into the `default` one.
    pub(crate) fn pointer_type<'a>(
        &self,
        attributes: impl IntoIterator<Item = &'a Attribute<'a>>,
        default: u32,
    ) -> Result<Type> {
        let stated =
            attributes.into_iter().find(|attribute| self.text(attribute.name) == "addrspace");
        Ok(Type::Ptr(stated.map_or(Ok(default), |stated| self.address_space(stated.at))?))
    }

    pub(crate) fn code_space(&self) -> u32 {
        self.context.layout().named_space("P").unwrap_or(0)
    }

    fn variable(&mut self, written: &tree::Variable) -> Result<GlobalKind> {
        self.check_attributes(Place::Variable, written.before)?;
        attributes_in(written.after)
            .try_for_each(|attribute| self.check_attribute(Place::Variable, attribute))?;
        self.check_suffixes(written.after)?;
        let value = written.value.map(|value| self.typed_constant(&value)).transpose()?;
        let keyword = self.text(written.keyword);
        if matches!(keyword, "alias" | "ifunc") {
            let target = value.filter(|_| keyword == "alias").map(|(_, target)| target);
            return Ok(GlobalKind::Alias(target));
        }
        let is_external = ["external", "extern_weak"]
            .iter()
            .any(|word| self.find(written.before, word).is_some());
        let (ty, initializer) = match (value, written.value) {
            (Some((ty, initializer)), _) if !is_external => (ty, Some(initializer)),
            (_, Some(value)) => {
                return self.fail(value.value.at, "an external global has no initialiser");
            }
            _ if is_external => (self.ty(written.ty)?, None),
            _ => {
                let message = "a global needs an initialiser, or the linkage `external`";
                let mut error = self.error(written.ty.at, message);
                // The grammar takes a plain string for an attribute.
                error.help = attributes_in(written.after)
                    .any(|attribute| self.text(attribute.at).starts_with('"'))
                    .then(|| "a string of bytes starts with `c`, as in `c\"text\"`".into());
                return Err(error.into());
            }
        };
        let is_certain = !self.is_replaceable(written.before)
            && self.find(written.before, "externally_initialized").is_none();
        let mut variable = Variable::new(ty);
        variable.initializer = initializer.filter(|_| is_certain);
        variable.constant = keyword == "constant";
        let align = attributes_in(written.after).filter(|it| self.text(it.name) == "align").last();
        variable.align = align.map(|align| self.alignment(align)).transpose()?;
        Ok(GlobalKind::Variable(variable))
    }

    /// Lowers a header from left to right. `spelled` is shown each run of attributes at the moment
    /// when it can be spelled: the result's, then each parameter's, then the function's.
    pub(crate) fn signature(
        &mut self,
        written: &tree::Function,
        mut spelled: impl FnMut(&mut Self, Option<Run>),
    ) -> Result<(Signature, Conduct)> {
        let run = |attributes: &[Attribute]| {
            Some(Run { start: attributes.first()?.at.start, end: attributes.last()?.at.end })
        };
        written
            .attachments
            .iter()
            .try_for_each(|attachment| self.check_metadata(attachment.node))?;
        let mut signature = Signature::new(self.ty(written.returns)?);
        self.promise(
            Place::BeforeFunction,
            written.before,
            signature.result.0,
            &mut signature.result.1,
        )?;
        spelled(self, run(written.before));

        signature.variadic = written.parameters.variadic;
        signature.parameters.reserve_exact(written.parameters.items.len());
        for parameter in written.parameters.items {
            let (ty, mut promises) = (self.ty(parameter.ty)?, Promises::default());
            self.promise(Place::Parameter, parameter.attributes, ty, &mut promises)?;
            spelled(self, run(parameter.attributes));
            signature.parameters.push((ty, promises));
        }
        let parameters = signature.parameters.iter().map(|&(ty, _)| ty);
        self.check_overload(written.name, (parameters, signature.variadic), signature.result.0)?;

        let conduct = self.conduct(Place::AfterFunction, attributes_in(written.after))?;
        self.check_suffixes(written.after)?;
        let end = written.after.last().map(|suffix| match suffix {
            Suffix::Attribute(attribute) => attribute.at.end,
            Suffix::Attachment(attachment) => attachment.node.at.end,
            Suffix::Data(typed) => typed.value.at.end,
        });
        spelled(self, end.map(|end| Run { start: written.parameters.at.end, end }));
        signature.sight = conduct.sight();
        signature.effects =
            intrinsic_effects(&self.name(written.name)).unwrap_or(conduct.effects());
        // It is undefined behaviour to call with another convention, or to return against a promise.
        if self.names_convention(written.before) || conduct.never_returns {
            signature.effects |= Effects::TRAPS;
        }
        Ok((signature, conduct))
    }

    /// Checks the names that the suffixes of a global or a header mention.
    fn check_suffixes(&mut self, suffixes: &[Suffix]) -> Result<()> {
        suffixes.iter().try_for_each(|suffix| match suffix {
            Suffix::Attachment(attachment) => {
                self.check_spelling(attachment.name)?;
                self.check_metadata(attachment.node)
            }
            Suffix::Data(typed) => self.typed_constant(typed).map(drop),
            &Suffix::Attribute(&Attribute { argument: Argument::Atoms(&[name]), .. })
                if self.text(name).starts_with('$')
                    && !self.tables.comdats.contains(&self.name(name)) =>
            {
                self.fail(name, format!("there is no comdat `{}`", self.text(name)))
            }
            Suffix::Attribute(_) => Ok(()),
        })
    }
}
