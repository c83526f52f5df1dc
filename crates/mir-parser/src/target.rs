//! The data layout that a module means, which LLVM completes from the triple.

const X86_32: &str = "i386 i486 i586 i686 i786 i886 i986";
const APPLE: &str = "apple darwin macos ios tvos watchos";

/// For each family of architectures, by prefix: the parts of its layout that sizes depend on.
/// The first match counts.
const LAYOUTS: &[(&str, &str)] = &[
    ("x86_64 amd64", "e-i64:64-i128:128-f80:128-n8:16:32:64"),
    (X86_32, "e-p:32:32-i128:128-f64:32:64-f80:32-n8:16:32"),
    ("arm64_32 aarch64_32", "e-p:32:32-i64:64-i128:128-n32:64"),
    ("aarch64 arm64 riscv64 loongarch64 wasm64 bpf", "e-i64:64-i128:128-n32:64"),
    ("powerpc64 ppc64 ppu mips64 mipsisa64 mipsn32 sparcv9 sparc64", "E-i64:64-i128:128-n32:64"),
    ("arm thumb xscale", "e-p:32:32-i64:64-v128:64-n32"),
    ("riscv32 loongarch32", "e-p:32:32-i64:64-n32"),
    ("wasm32", "e-p:32:32-i64:64-i128:128-n32:64"),
    ("powerpc ppc mips", "E-p:32:32-i64:64-n32"),
    ("s390x systemz", "E-i64:64-f128:64-v128:64-n32:64"),
    ("nvptx64", "e-i64:64-i128:128-n16:32:64"),
    ("nvptx", "e-p:32:32-i64:64-i128:128-n16:32:64"),
    (
        "amdgcn",
        "e-p2:32:32-p3:32:32-p5:32:32-p6:32:32-p7:160:256:256:32-p8:128:128:128:48-p9:192:256:256:32-i64:64-n32:64-A5-G1-ni:7:8:9",
    ),
    ("sparc", "E-p:32:32-i64:64-i128:128-f128:64-n32"),
    ("lanai", "E-p:32:32-i64:64-n32"),
    ("hexagon r600 xtensa spirv32", "e-p:32:32-i64:64-n32"),
    ("spirv ve", "e-i64:64-n32:64"),
    ("xcore", "e-p:32:32-f64:32-n32"),
    ("m68k", "E-p:32:16-i32:16-n8:16:32"),
    ("msp430", "e-p:16:16-i32:16-i64:16-f32:16-f64:16-n8:16"),
    ("avr", "e-P1-p:16:8-i16:8-i32:8-i64:8-f32:8-f64:8-n8:16"),
];

/// For families of architectures and words in the rest of the triple: what differs from the usual.
/// Later rows override earlier ones.
const VARIANTS: &[(&str, &str, &str)] = &[
    ("x86_64 amd64 aarch64 arm64", "", "-p270:32:32-p271:32:32"),
    ("x86_64 amd64 aarch64 mips", "x32 ilp32 abin32", "-p:32:32"),
    (X86_32, "windows win32", "-i64:64-f64:64"),
    (X86_32, "msvc win32", "-f80:128"),
    (X86_32, APPLE, "-f80:128"),
    (X86_32, "iamcu", "-i128:32-f128:32"),
    ("armeb thumbeb", "", "-E"),
    ("arm- armv thumb", APPLE, "-i64:32-f64:32-v64:32-v128:32"),
    ("thumbv6m thumbv7m thumbv7em thumbv8m", APPLE, "-i64:64-f64:64-v64:64-v128:64"),
    ("armv7k thumbv7k", APPLE, "-i64:64-f64:64-v64:64-v128:128"),
    ("powerpc ppc", "aix", "-f64:32:64"),
    ("wasm", "emscripten", "-f128:64"),
];

/// The layout of a module that states `written`, which may be empty.
pub(crate) fn layout(written: &str, triple: &str) -> String {
    let (architecture, system) = triple.split_once('-').unwrap_or((triple, ""));
    let matches = |families: &str| is_among(families, triple);
    let usual =
        LAYOUTS.iter().find(|(families, _)| matches(families)).map_or("", |(_, layout)| layout);
    match written {
        "" if !usual.is_empty() => {
            let variants = VARIANTS.iter().filter(|(families, words, _)| {
                matches(families) && words.split(' ').any(|word| system.contains(word))
            });
            let order = match architecture.as_bytes() {
                [.., b'e', b'b'] | [.., b'b', b'e'] => "-E",
                [.., b'e', b'l'] | [.., b'l', b'e'] => "-e",
                _ => "",
            };
            [usual, order].into_iter().chain(variants.map(|variant| variant.2)).collect()
        }
        _ if !written.contains("i128") && gains_wide_alignment(written, triple) => {
            format!("{written}-i128:128")
        }
        _ => written.into(),
    }
}

fn is_among(families: &str, triple: &str) -> bool {
    families.split(' ').any(|family| triple.starts_with(family))
}

/// Whether LLVM's code generators add `i128:128` to `written`, a layout from before that was stated.
fn gains_wide_alignment(written: &str, triple: &str) -> bool {
    if is_among("x86_64 amd64", triple) || is_among(X86_32, triple) {
        return has_usual_order(written) && !triple.contains("iamcu");
    }
    is_among("powerpc64 ppc64 ppu mips64 mipsisa64 mipsn32 sparc wasm", triple)
        && written.contains("-i64:64")
        && !written.contains("-m:m")
}

/// Whether mangling, pointers and integers precede all else, as in `e-m:e-p:32:32-i64:64-f80:32`.
fn has_usual_order(layout: &str) -> bool {
    let leads = |part: &&str| part.starts_with(['m', 'p', 'i']);
    let mut parts = layout.split('-');
    parts.next() == Some("e") && !parts.skip_while(leads).any(|part| leads(&part))
}
