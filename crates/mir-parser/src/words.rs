//! The words that qualify things, and where each may stand. A word in no list is an error.

use std::sync::LazyLock;

use mir_ir::Predicate;
use rustc_hash::FxHashMap;

/// Where a word stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Place {
    /// On a parameter or an argument.
    Parameter,
    /// Between `call` and the result's type.
    BeforeCall,
    /// After a call's arguments, or in an attribute group.
    AfterCall,
    /// Between `define` or `declare` and the result's type.
    BeforeFunction,
    /// After a function's parameters.
    AfterFunction,
    /// Before `global`, `constant`, `alias` or `ifunc`, and after the initialiser.
    Variable,
    /// The calling conventions, which are among the words before a function or call.
    Convention,
    /// After the operands of an atomic instruction.
    Ordering,
    /// Between `asm` and the code.
    Assembly,
    /// After `!`, as the kind of a specialised node.
    Node,
    /// Before a colon in a specialised node.
    Field,
}

/// What follows a word.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Takes {
    Nothing,
    /// `word(...)` or `word 8`; written with `(` in the lists.
    Argument,
    /// Either; written with `?` in the lists.
    Optional,
}

const PARAMETER: &str = "align( alignstack( allocalign allocptr byref( byval? captures( dead_on_return? \
    dead_on_unwind dereferenceable( dereferenceable_or_null( elementtype( immarg inalloca? initializes( \
    inreg nest noalias nocapture noext nofpclass( nofree nonnull noundef preallocated( range( readnone \
    readonly returned signext sret? swiftasync swifterror swiftself writable writeonly zeroext";

const FUNCTION: &str = "align( alignstack( allockind( allocsize( alwaysinline argmemonly builtin cold \
    convergent coro_elide_safe coro_only_destroy_when_complete disable_sanitizer_instrumentation \
    fn_ret_thunk_extern hot hybrid_patchable inaccessiblemem_or_argmemonly inaccessiblememonly inlinehint \
    jumptable memory( minsize mustprogress naked nobuiltin nocallback nocf_check nocreateundeforpoison \
    nodivergencesource noduplicate nofree noimplicitfloat noinline nomerge nonlazybind noprofile norecurse \
    noredzone noreturn nosanitize_bounds nosanitize_coverage nosync nounwind null_pointer_is_valid optdebug \
    optforfuzzing optnone optsize preallocated( presplitcoroutine readnone readonly returns_twice safestack \
    sanitize_address sanitize_alloc_token sanitize_hwaddress sanitize_memory sanitize_memtag \
    sanitize_numerical_stability sanitize_realtime sanitize_realtime_blocking sanitize_thread sanitize_type \
    shadowcallstack skipprofile speculatable speculative_load_hardening ssp sspreq sspstrong strictfp \
    uwtable? vscale_range( willreturn writeonly";

const CONVENTION: &str = "aarch64_sme_preservemost_from_x0 aarch64_sme_preservemost_from_x1 \
    aarch64_sme_preservemost_from_x2 aarch64_sve_vector_pcs aarch64_vector_pcs amdgpu_cs amdgpu_cs_chain \
    amdgpu_cs_chain_preserve amdgpu_es amdgpu_gfx amdgpu_gfx_whole_wave amdgpu_gs amdgpu_hs amdgpu_kernel \
    amdgpu_ls amdgpu_ps amdgpu_vs anyregcc arm_aapcs_vfpcc arm_aapcscc arm_apcscc avr_intrcc avr_signalcc \
    cc( ccc cfguard_checkcc cheriot_compartmentcallcc cheriot_compartmentcalleecc cheriot_librarycallcc \
    coldcc cxx_fast_tlscc fastcc ghccc graalcc hhvm_ccc hhvmcc intel_ocl_bicc m68k_rtdcc msp430_intrcc \
    preserve_allcc preserve_mostcc preserve_nonecc ptx_device ptx_kernel riscv_vector_cc riscv_vls_cc? \
    spir_func spir_kernel swiftcc swifttailcc tailcc win64cc x86_64_sysvcc x86_fastcallcc x86_intrcc \
    x86_regcallcc x86_stdcallcc x86_thiscallcc x86_vectorcallcc";

const LINKAGE: &str = "appending available_externally common default dllexport dllimport dso_local \
    dso_preemptable extern_weak external hidden internal linkonce linkonce_odr private protected weak weak_odr";

const PLACEMENT: &str =
    "addrspace( align( comdat? local_unnamed_addr partition section unnamed_addr";

const VARIABLE: &str = "code_model externally_initialized no_sanitize_address no_sanitize_hwaddress \
    sanitize_address_dyninit sanitize_memtag thread_local?";

const NODE: &str = "DIArgList DIAssignID DIBasicType DICommonBlock DICompileUnit DICompositeType DIDerivedType \
    DIEnumerator DIExpression DIFile DIFixedPointType DIGenericSubrange DIGlobalVariable \
    DIGlobalVariableExpression DIImportedEntity DILabel DILexicalBlock DILexicalBlockFile DILocalVariable \
    DILocation DIMacro DIMacroFile DIModule DINamespace DIObjCProperty DIStringType DISubprogram DISubrange \
    DISubrangeType DISubroutineType DITemplateTypeParameter DITemplateValueParameter GenericDINode";

const FIELD: &str = "align allocated annotations apinotes arg associated atomGroup atomRank \
    attributes baseType bias bitStride cc checksum checksumkind column configMacros containingType \
    coroSuspendIdx count dataLocation dataSize debugInfoForProfiling declaration defaulted denominator \
    directory discriminator dwarfAddressSpace dwoId elements emissionKind encoding entity enumKind enums \
    exportSymbols expr extraData factor file filename flags getter globals header identifier imports \
    includePath inlinedAt isArtificial isDecl isDefinition isImplicitCode isLocal isOptimized isUnsigned \
    keyInstructions kind language line linkageName lowerBound macros name nameTableKind nodes \
    num_extra_inhabitants numerator offset operands producer ptrAuthAuthenticatesNullValues \
    ptrAuthExtraDiscriminator ptrAuthIsAddressDiscriminated ptrAuthIsaPointer ptrAuthKey rangesBaseAddress \
    rank retainedNodes retainedTypes runtimeLang runtimeVersion scope scopeLine sdk setter size source \
    sourceLanguageName sourceLanguageVersion spFlags specification splitDebugFilename splitDebugInlining \
    stride stringLength stringLengthExpression stringLocationExpression sysroot tag targetFuncName \
    templateParams thisAdjustment thrownTypes type types unit upperBound value var virtualIndex virtuality \
    vtableHolder";

const FAST_MATH: &str = "afn arcp contract fast ninf nnan nsz reassoc";

/// In the order of the outcomes for which each is true: 1 equal, 2 greater, 4 less, 8 unordered.
pub(crate) const FLOAT_PREDICATES: &str =
    "false oeq ogt oge olt ole one ord uno ueq ugt uge ult ule une true";

pub(crate) const UPDATES: &str = "add and fadd fmax fmaximum fmin fminimum fsub max min nand or sub udec_wrap \
    uinc_wrap umax umin usub_cond usub_sat xchg xor";

/// The words that may stand between the parentheses of an attribute.
pub(crate) fn inside(attribute: &str) -> &'static str {
    match attribute {
        "memory" => {
            "argmem: errnomem: inaccessiblemem: none read readwrite target_mem0: target_mem1: write"
        }
        "captures" => "address address_is_null none provenance read_provenance ret:",
        "nofpclass" => {
            "all inf nan ninf nnorm norm nsub nzero pinf pnorm psub pzero qnan snan sub zero"
        }
        "thread_local" => "initialexec localdynamic localexec",
        "uwtable" => "async sync",
        _ => "",
    }
}

/// Whether `word` may be the value of a field of debug information. DWARF's families of names are
/// open-ended and mean nothing here, so they are known by their prefixes.
pub(crate) fn is_debug_constant(word: &str) -> bool {
    ["DW_", "DIFlag", "DISPFlag", "CSK_"].iter().any(|family| word.starts_with(family))
        || contains(DEBUG_CONSTANTS, word)
}

pub(crate) const DEBUG_CONSTANTS: &str = "Apple Binary DebugDirectivesOnly Decimal Default FullDebug GNU LineTablesOnly NoDebug None Rational";

/// The keywords that a mistyped word may have been meant as.
pub(crate) const OPCODES: &str = "add addrspacecast alloca and ashr atomicrmw bitcast br call callbr catchpad \
    catchret catchswitch cleanuppad cleanupret cmpxchg extractelement extractvalue fadd fcmp fdiv fence fmul \
    fneg fpext fptosi fptoui fptrunc freeze frem fsub getelementptr icmp indirectbr insertelement insertvalue \
    inttoptr invoke landingpad load lshr mul or phi ptrtoaddr ptrtoint resume ret sdiv select sext shl \
    shufflevector sitofp srem store sub switch trunc udiv uitofp unreachable urem va_arg xor zext";

pub(crate) const TYPES: &str = "double float half i1 i16 i32 i64 i8 ptr void";
pub(crate) const LITERALS: &str = "false null poison true undef zeroinitializer";

/// Whether `word` is a flag, predicate or attribute of anything.
pub(crate) fn is_qualifier(word: &str) -> bool {
    OPCODES.split(' ').map(flags_of).chain([FLOAT_PREDICATES]).any(|list| contains(list, word))
        || Predicate::from_keyword(word).is_some()
        || Place::ALL.iter().any(|place| place.find(word).is_some())
}

pub(crate) fn contains(list: &str, word: &str) -> bool {
    list.as_bytes().split(|&byte| byte == b' ').any(|listed| listed == word.as_bytes())
}

impl Place {
    const ALL: [Place; 11] = {
        use Place::*;
        [
            Parameter,
            BeforeCall,
            AfterCall,
            BeforeFunction,
            AfterFunction,
            Variable,
            Convention,
            Ordering,
            Assembly,
            Node,
            Field,
        ]
    };

    fn lists(self) -> &'static [&'static str] {
        match self {
            Place::Parameter => &[PARAMETER],
            Place::BeforeCall => &[PARAMETER, CONVENTION, FAST_MATH, "addrspace("],
            Place::AfterCall => &[FUNCTION],
            Place::BeforeFunction => &[PARAMETER, CONVENTION, LINKAGE],
            Place::AfterFunction => &[FUNCTION, PLACEMENT, "gc"],
            Place::Variable => &[LINKAGE, PLACEMENT, VARIABLE],
            Place::Convention => &[CONVENTION],
            Place::Ordering => &["acq_rel acquire monotonic release seq_cst syncscope( unordered"],
            Place::Assembly => &["alignstack inteldialect sideeffect"],
            Place::Node => &[NODE],
            Place::Field => &[FIELD],
        }
    }

    /// Every word that may stand here.
    pub(crate) fn words(self) -> impl Iterator<Item = (&'static str, Takes)> {
        self.lists().iter().flat_map(|list| list.split(' ')).map(|entry| {
            let marked = |mark, takes| Some((entry.strip_suffix(mark)?, takes));
            marked('(', Takes::Argument)
                .or(marked('?', Takes::Optional))
                .unwrap_or((entry, Takes::Nothing))
        })
    }

    /// What follows `word`, if it may stand here.
    pub(crate) fn find(self, word: &str) -> Option<Takes> {
        static TABLES: LazyLock<[FxHashMap<&str, Takes>; Place::ALL.len()]> =
            LazyLock::new(|| Place::ALL.map(|place| place.words().collect()));
        let table = &TABLES[self as usize];
        table.get(word).copied().or_else(|| {
            // A convention with no name is `cc 11`, which LLVM prints as `cc11`.
            word.strip_prefix("cc")?.parse::<u16>().ok()?;
            table.contains_key("cc").then_some(Takes::Nothing)
        })
    }

    /// What a word here is called.
    pub(crate) fn noun(self) -> &'static str {
        match self {
            Place::Parameter => "parameter attribute",
            Place::BeforeCall => "calling convention or return attribute",
            Place::AfterCall | Place::AfterFunction => "function attribute",
            Place::BeforeFunction => "linkage, calling convention or return attribute",
            Place::Variable => "linkage or attribute of a global",
            Place::Convention => "calling convention",
            Place::Ordering => "atomic ordering",
            Place::Assembly => "flag of inline assembly",
            Place::Node => "kind of metadata",
            Place::Field => "field of debug information",
        }
    }
}

/// The flags that may follow an opcode.
pub(crate) fn flags_of(opcode: &str) -> &'static str {
    match opcode {
        "add" | "sub" | "mul" | "shl" | "trunc" => "nsw nuw",
        "udiv" | "sdiv" | "lshr" | "ashr" => "exact",
        "or" => "disjoint",
        "zext" | "uitofp" => "nneg",
        "icmp" => "samesign",
        "getelementptr" => "inbounds nusw nuw",
        "fadd" | "fsub" | "fmul" | "fdiv" | "frem" | "fneg" | "fcmp" | "fptrunc" | "fpext"
        | "phi" | "select" => FAST_MATH,
        "load" | "store" => "atomic volatile",
        "cmpxchg" => "volatile weak",
        "atomicrmw" => "volatile",
        "alloca" => "inalloca swifterror",
        _ => "",
    }
}
