#!/bin/sh
# Usage: ptx.sh CRATE_ROOT OUTPUT. Builds a crate's kernels to PTX for $ARCH.
# Needs rustup's nvptx64-nvidia-cuda target, or the sources of Rust's library (rust-src, $RUST_SRC).
set -eu

rustc=${RUSTC:-rustc}
target=nvptx64-nvidia-cuda
export RUSTC_BOOTSTRAP=1 # kernels and assembly for this target are not stable yet

find_core() {
    if [ -n "${RUST_SRC:-}" ]; then
        set -- "$RUST_SRC"
    else
        set -- "$sysroot" "${CONDA_PREFIX:-$sysroot}" "$(dirname "$(command -v "$rustc")")/.."
    fi
    for root; do
        for library in lib/rustlib/src/rust/library rust/library library .; do
            if [ -f "$root/$library/core/src/lib.rs" ]; then
                echo "$root/$library/core"
                return
            fi
        done
    done
    echo "make ptx: found neither Rust's $target target nor rust-src (looked in: $*)." >&2
    echo "Run 'rustup target add $target', or set RUST_SRC to this rustc's rust-src." >&2
    return 1
}

# Builds aside and publishes with a link, so that no other make sees half a sysroot.
build_sysroot() {
    core=$(find_core)
    echo "make ptx: compiling Rust's core library into $1 (once)" >&2
    mkdir -p "$1"
    draft=$(mktemp -d "$1/build.XXXXXX")
    trap 'rm -rf "$draft"' EXIT
    trap 'exit 1' HUP INT TERM
    libraries=$draft/lib/rustlib/$target/lib
    edition=$(sed -n 's/^edition = "\([0-9]*\)".*/\1/p' "$core/Cargo.toml")
    "$rustc" --target $target --crate-type rlib --crate-name core --edition "$edition" -O \
        --cap-lints allow --out-dir "$libraries" "$core/src/lib.rs"
    echo '#![feature(compiler_builtins)] #![compiler_builtins] #![no_std]' |
        "$rustc" --target $target --crate-type rlib --crate-name compiler_builtins \
            --cap-lints allow --sysroot "$draft" --out-dir "$libraries" -
    if ln -sn "${draft##*/}" "$1/ready" 2>/dev/null; then trap - EXIT; fi
}

sysroot=$("$rustc" --print sysroot)
if [ ! -d "$sysroot/lib/rustlib/$target/lib" ]; then
    cache=${XDG_CACHE_HOME:-$HOME/.cache}/ptxcore/nvptx-$("$rustc" -vV | cksum | cut -d' ' -f1)
    [ -d "$cache/ready" ] || build_sysroot "$cache"
    sysroot=$cache/ready
fi

# The threads of a block must meet at one barrier, so neither rustc (JumpThreading) nor LLVM
# (convergent) may copy a call into both arms of a branch.
assembly=$("$rustc" --target $target --sysroot "$sysroot" --edition 2021 --crate-name kernels \
    --crate-type cdylib --emit asm -C target-cpu="${ARCH:-sm_75}" -C opt-level=3 -C lto=fat \
    -C codegen-units=1 -Z mir-enable-passes=-JumpThreading -C llvm-args=-force-attribute=convergent \
    -Z 'crate-attr=feature(link_llvm_intrinsics, stdarch_nvptx)' -A internal_features -o - "$1")

# There is no linker. All that kernels call in `core` without inlining it is its panics: these trap.
printf '%s\n' "$assembly" | awk '
    /^\.extern \.func [^ ]*4core[^ ]*(panic|_fail)/ { sub(/^\.extern /, ""); in_panic = 1 }
    in_panic && sub(/;$/, "\n{\n\ttrap;\n}") { in_panic = 0 }
    /^\.extern \.func/ && !/ vprintf$/ { print "make ptx: no GPU code for " $NF | "cat >&2"; bad = 1 }
    { print }
    END { exit bad }
' >"$2" || { rm -f "$2"; exit 1; }
