//! Stacks, and switching between them, for the threads of a block on the CPU.
//!
//! Below each stack is a guard, so a thread that overflows it ends the program with SIGSEGV.

use std::{arch::global_asm, ffi::c_void, ptr::null_mut, sync::Mutex};

#[cfg(not(all(
    any(target_os = "linux", target_os = "macos"),
    any(target_arch = "x86_64", target_arch = "aarch64")
)))]
compile_error!("the CPU back end needs Linux or macOS on x86-64 or AArch64");

/// Twice the local memory that CUDA allows a thread. Only the pages in use take memory.
const STACK_BYTES: usize = 1 << 20;
const GUARD_BYTES: usize = 1 << 16;
/// Private and anonymous, and on Linux with no swap reserved.
const MAP_FLAGS: i32 = if cfg!(target_os = "linux") {
    0x4022
} else {
    0x1002
};
const READ_WRITE: i32 = 3;

/// The stack pointer of code that is not running.
pub type Context = *mut usize;

extern "C" {
    fn mmap(
        at: *mut c_void,
        size: usize,
        access: i32,
        flags: i32,
        fd: i32,
        offset: i64,
    ) -> *mut c_void;
    fn mprotect(at: *mut c_void, size: usize, access: i32) -> i32;
    /// Saves the caller in `from`, and continues `to`.
    #[link_name = "gpu_fiber_switch"]
    pub fn switch(from: *mut Context, to: Context);
}

#[cfg(target_arch = "x86_64")]
global_asm!(
    ".globl {0}", "{0}:",
    "push rbp", "push rbx", "push r12", "push r13", "push r14", "push r15",
    "mov [rdi], rsp", "mov rsp, rsi",
    "pop r15", "pop r14", "pop r13", "pop r12", "pop rbx", "pop rbp",
    "ret",
    sym switch,
);
/// The words in a new stack's first frame, and which of them is the address to continue at.
#[cfg(target_arch = "x86_64")]
const FRAME: (usize, usize) = (8, 6);

#[cfg(target_arch = "aarch64")]
global_asm!(
    ".p2align 2", ".globl {0}", "{0}:",
    "stp x29, x30, [sp, #-160]!",
    "stp x19, x20, [sp, #16]", "stp x21, x22, [sp, #32]", "stp x23, x24, [sp, #48]",
    "stp x25, x26, [sp, #64]", "stp x27, x28, [sp, #80]", "stp d8, d9, [sp, #96]",
    "stp d10, d11, [sp, #112]", "stp d12, d13, [sp, #128]", "stp d14, d15, [sp, #144]",
    "mov x2, sp", "str x2, [x0]", "mov sp, x1",
    "ldp x19, x20, [sp, #16]", "ldp x21, x22, [sp, #32]", "ldp x23, x24, [sp, #48]",
    "ldp x25, x26, [sp, #64]", "ldp x27, x28, [sp, #80]", "ldp d8, d9, [sp, #96]",
    "ldp d10, d11, [sp, #112]", "ldp d12, d13, [sp, #128]", "ldp d14, d15, [sp, #144]",
    "ldp x29, x30, [sp], #160",
    "ret",
    sym switch,
);
#[cfg(target_arch = "aarch64")]
const FRAME: (usize, usize) = (20, 1);

/// The tops of the stacks that no launch is using.
static SPARE: Mutex<Vec<usize>> = Mutex::new(Vec::new());

pub struct Stack(usize);

impl Stack {
    pub fn new() -> Option<Self> {
        if let Some(top) = SPARE.lock().ok()?.pop() {
            return Some(Self(top));
        }
        let size = GUARD_BYTES + STACK_BYTES;
        let base = unsafe { mmap(null_mut(), size, READ_WRITE, MAP_FLAGS, -1, 0) };
        if base as isize == -1 || unsafe { mprotect(base, GUARD_BYTES, 0) } != 0 {
            return None;
        }
        // Tops that were all aligned alike would compete for the same cache lines.
        Some(Self(
            base as usize + size - base as usize / size % 251 * 192,
        ))
    }

    /// A context that calls `entry` on this stack, which must not be in use.
    pub unsafe fn start(&self, entry: extern "C" fn() -> !) -> Context {
        let frame = (self.0 as Context).sub(FRAME.0);
        frame.write_bytes(0, FRAME.0);
        frame.add(FRAME.1).write(entry as usize);
        frame
    }
}

impl Drop for Stack {
    fn drop(&mut self) {
        if let Ok(mut spare) = SPARE.lock() {
            spare.push(self.0);
        }
    }
}
