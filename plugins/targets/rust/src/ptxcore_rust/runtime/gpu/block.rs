//! Runs the threads of a block in turn on one core.
//!
//! Threads run one after another on one stack, as a plain loop. A thread that has to wait keeps
//! its stack, and the loop goes on with a new one.

use super::fiber::{switch, Context, Stack};
use super::launch::{position, Grid};
use super::{Dim3, Error, LaunchConfig, SharedMemory};
use std::{cell::Cell, collections::VecDeque, panic::Location, ptr::null_mut};

/// A thread gives way after this many atomics and volatile reads, as it may be in a spin-wait.
const POLLS_PER_TURN: u32 = 64;
/// A thread that gives way this many times may be waiting for a block that has not started.
const TURNS_BEFORE_STALL: u32 = 256;

#[derive(Clone, Copy)]
struct Thread {
    index: Dim3,
    context: Context,
    polls: u32,
    /// What it brought to a warp operation, and what it gets from it.
    mask: u32,
    source: Option<u8>,
    value: u64,
    result: u64,
    /// The call of `activemask` that it is at.
    site: Option<&'static Location<'static>>,
}

/// Sets of lanes.
#[derive(Clone, Copy)]
struct Warp {
    alive: u32,
    waiting: u32,
}

pub struct Block {
    pub config: LaunchConfig,
    pub index: Dim3,
    pub thread_idx: Dim3,
    pub current: usize,
    pub dynamic_shared: SharedMemory,
    kernel: *const dyn Fn(),
    threads: Vec<Thread>,
    warps: [Warp; 32],
    started: usize,
    alive: usize,
    ready: VecDeque<usize>,
    at_barrier: usize,
    votes: i32,
    last_votes: i32,
    scheduler: Context,
    stacks: Vec<Stack>,
    stalled: bool,
    error: Option<Error>,
}

thread_local!(static BLOCK: Cell<*mut Block> = const { Cell::new(null_mut()) });

/// Lends the running block to `action`, which must not switch stacks.
#[inline]
pub fn with<R>(action: impl FnOnce(&mut Block) -> R) -> R {
    action(unsafe { BLOCK.get().as_mut() }.expect("device code was called outside a launch"))
}

fn lanes(mut set: u32) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (set != 0).then(|| set.trailing_zeros() as usize);
        set &= set.wrapping_sub(1);
        lane
    })
}

impl Block {
    fn reset(&mut self, index: Dim3) {
        let count = self.threads.len();
        (self.index, self.started, self.alive) = (index, 0, count);
        for (warp, threads) in self.warps.iter_mut().zip(self.threads.chunks(32)) {
            warp.alive = u32::MAX >> (32 - threads.len());
        }
    }

    fn select(&mut self, thread: usize) -> Context {
        (self.current, self.thread_idx) = (thread, self.threads[thread].index);
        self.threads[thread].context
    }

    fn start_next_thread(&mut self) -> bool {
        let any = self.started < self.threads.len();
        if any {
            self.select(self.started);
            self.threads[self.started].polls = 0;
            self.started += 1;
        }
        any
    }

    fn finish_thread(&mut self) {
        let warp = self.current / 32;
        self.alive -= 1;
        self.warps[warp].alive &= !(1 << (self.current % 32));
        for lane in lanes(self.warps[warp].waiting) {
            self.release_lanes(warp, self.threads[warp * 32 + lane].mask);
        }
        self.release_barrier();
    }

    fn release_barrier(&mut self) {
        if self.at_barrier == self.alive {
            (self.last_votes, self.votes, self.at_barrier) = (self.votes, 0, 0);
            for (number, warp) in self.warps.iter().enumerate() {
                self.ready
                    .extend(lanes(warp.alive).map(|lane| number * 32 + lane));
            }
        }
    }

    /// Completes a warp operation if all the lanes of its mask have come to it.
    fn release_lanes(&mut self, warp: usize, mask: u32) {
        let Warp { alive, waiting } = self.warps[warp];
        let (group, threads) = (mask & alive, &mut self.threads[warp * 32..]);
        if group & !waiting != 0 || lanes(group).any(|lane| threads[lane].mask & alive != group) {
            return;
        }
        let ballot = lanes(group)
            .map(|lane| ((threads[lane].value != 0) as u64) << lane)
            .sum();
        for lane in lanes(group) {
            threads[lane].result = match threads[lane].source {
                Some(source) if group >> source & 1 != 0 => threads[source as usize].value,
                Some(_) => 0,
                None => ballot,
            };
            self.ready.push_back(warp * 32 + lane);
        }
        self.warps[warp].waiting &= !group;
    }

    /// What to run next, or `None` when all threads have returned.
    fn next_context(&mut self, stacks_used: &mut usize) -> Result<Option<Context>, Error> {
        if let Some(error) = self.error {
            Err(error)
        } else if self.started < self.threads.len() {
            if *stacks_used == self.stacks.len() {
                self.stacks.push(Stack::new().ok_or(Error::OutOfResources)?);
            }
            *stacks_used += 1;
            Ok(Some(unsafe {
                self.stacks[*stacks_used - 1].start(run_threads)
            }))
        } else if let Some(thread) = self.ready.pop_front() {
            Ok(Some(self.select(thread)))
        } else if self.alive > 0 {
            Err(Error::Deadlock { block: self.index })
        } else {
            Ok(None)
        }
    }
}

extern "C" fn run_threads() -> ! {
    let kernel = with(|block| block.kernel);
    while with(Block::start_next_thread) {
        unsafe { (*kernel)() };
        with(Block::finish_thread);
    }
    leave()
}

fn suspend() {
    let (from, to) = with(|block| {
        (
            &raw mut block.threads[block.current].context,
            block.scheduler,
        )
    });
    unsafe { switch(from, to) }
}

fn leave() -> ! {
    suspend();
    unreachable!("a thread that had ended was resumed")
}

pub fn fail(error: Error) -> ! {
    with(|block| block.error = Some(error));
    leave()
}

/// Waits for the block, and counts the threads whose `vote` is true.
pub fn barrier(vote: bool) -> i32 {
    with(|block| {
        block.votes += vote as i32;
        block.at_barrier += 1;
        block.release_barrier();
    });
    suspend();
    with(|block| block.last_votes)
}

/// Waits for the lanes of `mask`. Gives the value of lane `source`, or with none a ballot.
pub fn exchange(mask: u32, value: u64, source: Option<u8>) -> u64 {
    with(|block| {
        let (warp, own) = (block.current / 32, 1 << (block.current % 32));
        let thread = &mut block.threads[block.current];
        (thread.mask, thread.value, thread.source) = (mask | own, value, source);
        block.warps[warp].waiting |= own;
        block.release_lanes(warp, mask | own);
    });
    suspend();
    with(|block| block.threads[block.current].result)
}

/// Gives the other threads a turn, and then the lanes that have come to the same call.
pub fn lanes_at(site: &'static Location<'static>) -> u32 {
    with(|block| {
        block.threads[block.current].site = Some(site);
        block.ready.push_back(block.current);
    });
    suspend();
    with(|block| {
        if block.threads[block.current].site.is_some() {
            let threads = &mut block.threads[block.current / 32 * 32..];
            let here = (0..threads.len().min(32)).filter(|&lane| threads[lane].site == Some(site));
            let group = here.map(|lane| 1 << lane).sum();
            for lane in lanes(group) {
                (threads[lane].site, threads[lane].result) = (None, group as u64);
            }
        }
        block.threads[block.current].result as u32
    })
}

/// Called wherever a thread may be waiting for another to write to memory.
pub fn poll() {
    let give_way = with(|block| {
        let polls = &mut block.threads[block.current].polls;
        *polls = polls.wrapping_add(1);
        let give_way = *polls % POLLS_PER_TURN == 0;
        if give_way {
            block.stalled = *polls % (POLLS_PER_TURN * TURNS_BEFORE_STALL) == 0;
            block.ready.push_back(block.current);
        }
        give_way
    });
    if give_way {
        suspend();
    }
}

/// Runs blocks of `grid` until none is left. Calls `add_worker` once for each block that stalls.
pub fn run_blocks(grid: &Grid, add_worker: &dyn Fn()) -> Result<(), Error> {
    let config = grid.config;
    let thread = |number| Thread {
        index: position(number, config.block),
        context: null_mut(),
        polls: 0,
        mask: 0,
        source: None,
        value: 0,
        result: 0,
        site: None,
    };
    let mut block = Block {
        config,
        index: Dim3::new(0, 0, 0),
        thread_idx: Dim3::new(0, 0, 0),
        current: 0,
        dynamic_shared: SharedMemory::new(config.shared_bytes, 1),
        // Only the lifetime changes, and the block does not outlive `grid`.
        kernel: unsafe { std::mem::transmute::<&dyn Fn(), *const dyn Fn()>(grid.kernel) },
        threads: (0..config.threads_per_block()).map(thread).collect(),
        warps: [Warp {
            alive: 0,
            waiting: 0,
        }; 32],
        started: 0,
        alive: 0,
        ready: VecDeque::new(),
        at_barrier: 0,
        votes: 0,
        last_votes: 0,
        scheduler: null_mut(),
        stacks: Vec::new(),
        stalled: false,
        error: None,
    };
    let outer = BLOCK.replace(&raw mut block);
    let result = std::iter::from_fn(|| grid.next_block()).try_for_each(|index| {
        with(|block| block.reset(index));
        let (mut stacks_used, mut helped) = (0, false);
        while let Some(context) = with(|block| block.next_context(&mut stacks_used))? {
            unsafe { switch(with(|block| &raw mut block.scheduler), context) };
            if with(|block| std::mem::take(&mut block.stalled)) {
                grid.result()?;
                if !std::mem::replace(&mut helped, true) {
                    add_worker();
                }
                std::thread::yield_now();
            }
        }
        Ok(())
    });
    BLOCK.set(outer);
    result
}
