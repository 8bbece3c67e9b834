// Calls a static jemalloc as the jemallocator crates do. It ends with 64 MiB under `keep`, and
// nothing under `churn`. Built with --cfg wrapped, it uses the heapprof crate too.
use std::alloc::{GlobalAlloc, Layout};

extern "C" {
    #[cfg_attr(prefixed, link_name = "_rjem_malloc")]
    fn malloc(size: usize) -> *mut u8;
    #[cfg_attr(prefixed, link_name = "_rjem_calloc")]
    fn calloc(count: usize, size: usize) -> *mut u8;
    #[cfg_attr(prefixed, link_name = "_rjem_realloc")]
    fn realloc(block: *mut u8, size: usize) -> *mut u8;
    #[cfg_attr(prefixed, link_name = "_rjem_sdallocx")]
    fn sdallocx(block: *mut u8, size: usize, flags: i32);
}

struct Jemalloc;

unsafe impl GlobalAlloc for Jemalloc {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        malloc(layout.size())
    }
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        calloc(1, layout.size())
    }
    unsafe fn realloc(&self, block: *mut u8, _: Layout, size: usize) -> *mut u8 {
        realloc(block, size)
    }
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        sdallocx(block, layout.size(), 0)
    }
}

#[cfg(not(wrapped))]
#[global_allocator]
static ALLOCATOR: Jemalloc = Jemalloc;

#[cfg(wrapped)]
#[global_allocator]
static ALLOCATOR: heapprof::Profiled<Jemalloc> = heapprof::Profiled(Jemalloc);

fn touch(bytes: &[u8]) {
    unsafe { bytes.as_ptr().read_volatile() };
}

#[no_mangle]
#[inline(never)]
fn keep() {
    let blocks: Vec<Vec<u8>> = (0..8192).map(|_| vec![1; 8192]).collect();
    touch(&blocks[blocks.len() - 1]);
    std::mem::forget(blocks);
}

#[no_mangle]
#[inline(never)]
fn churn() {
    let mut blocks: Vec<Vec<u8>> = (0..8192).map(|_| vec![0; 3000]).collect();
    for block in &mut blocks {
        block.resize(20_000, 1);
        touch(block);
    }
}

fn main() {
    keep();
    churn();
}
