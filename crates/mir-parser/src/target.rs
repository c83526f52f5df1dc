//! The data layout that a module means, which LLVM completes from the triple.

/// For each family of architectures, by prefix: the parts of its layout that sizes depend on.
/// The first match counts.
const LAYOUTS: &[(&str, &str)] = &[
    ("x86_64 amd64", "e-i64:64-i128:128-f80:128-n8:16:32:64"),
    ("i386 i486 i586 i686", "e-p:32:32-i128:128-f64:32:64-f80:32-n8:16:32"),
    ("aarch64_be", "E-i64:64-i128:128-n32:64"),
    ("arm64_32", "e-p:32:32-i64:64-i128:128-n32:64"),
    (
        "aarch64 arm64 riscv64 loongarch64 wasm64 powerpc64le ppc64le mips64el",
        "e-i64:64-i128:128-n32:64",
    ),
    ("powerpc64 ppc64 mips64 sparcv9 sparc64", "E-i64:64-i128:128-n32:64"),
    ("armeb thumbeb", "E-p:32:32-i64:64-v128:64-n32"),
    ("arm thumb", "e-p:32:32-i64:64-v128:64-n32"),
    ("riscv32 loongarch32 mipsel", "e-p:32:32-i64:64-n32"),
    ("wasm32", "e-p:32:32-i64:64-i128:128-n32:64"),
    ("powerpc ppc mips", "E-p:32:32-i64:64-n32"),
    ("s390x", "E-i64:64-f128:64-v128:64-n32:64"),
    ("nvptx64", "e-i64:64-i128:128-n16:32:64"),
];

/// The layout of a module that states `written`, which may be empty.
pub(crate) fn layout(written: &str, triple: &str) -> String {
    let matches = |families: &str| families.split(' ').any(|family| triple.starts_with(family));
    let usual =
        LAYOUTS.iter().find(|(families, _)| matches(families)).map_or("", |(_, layout)| layout);
    let is_32_bit = usual.contains("p:32");
    match written {
        "" if is_32_bit && triple.contains("windows") => format!("{usual}-i64:64-f64:64"),
        "" if triple.ends_with("x32") => format!("{usual}-p:32:32"),
        "" => usual.into(),
        // Layouts from before `i128` had its own alignment get it on reading.
        _ if usual.contains("i128") && written.contains("-m:") && !written.contains("i128") => {
            format!("{written}-i128:128")
        }
        _ => written.into(),
    }
}
