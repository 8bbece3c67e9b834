//! Lets heapprof see the allocator of a stripped Rust program.
//!
//! heapprof finds a linked jemalloc, tcmalloc or mimalloc by its symbols. Where those have been
//! stripped, or the allocator is another one, wrap it:
//!
//! ```
//! #[global_allocator]
//! static ALLOCATOR: heapprof::Profiled<std::alloc::System> = heapprof::Profiled(std::alloc::System);
//! ```
//!
//! The wrapper does nothing unless `libheapprof.so` is preloaded, nor around an allocator that
//! heapprof sees by itself.
#![no_std]

use core::alloc::{GlobalAlloc, Layout};
use core::mem::transmute;
use core::ptr::null_mut;
use core::sync::atomic::{AtomicPtr, Ordering};

/// The start of `struct heapprof_api` in heapprof.h.
#[repr(C)]
struct Api {
    pool_alloc: unsafe extern "C" fn(*const u8, usize),
    pool_free: unsafe extern "C" fn(*const u8),
}

type Probe = unsafe extern "C" fn(*const u8, usize);
type SeesAllocator = unsafe extern "C" fn(Probe, *const u8) -> bool;

#[link(name = "dl")]
extern "C" {
    fn dlsym(handle: *mut u8, name: *const u8) -> *mut u8;
    fn dlerror() -> *mut u8;
}

const NOT_SOUGHT: *mut Api = usize::MAX as *mut Api;

/// Null if there is nothing to report to. Threads that race to fill it find the same value.
static API: AtomicPtr<Api> = AtomicPtr::new(NOT_SOUGHT);

/// A global allocator that reports the blocks of the one inside it. A program has at most one.
pub struct Profiled<A>(pub A);

impl<A: GlobalAlloc> Profiled<A> {
    unsafe extern "C" fn probe(allocator: *const u8, size: usize) {
        let allocator = &*allocator.cast::<A>();
        let layout = Layout::from_size_align_unchecked(size, 1);
        let block = allocator.alloc(layout);
        if !block.is_null() {
            block.write_volatile(0); // or the compiler removes the pair
            allocator.dealloc(block, layout);
        }
    }

    #[cold]
    unsafe fn find_api(&self) -> *mut Api {
        let mut api = dlsym(null_mut(), b"heapprof_api_v1\0".as_ptr());
        let sees = dlsym(null_mut(), b"heapprof_sees_allocator\0".as_ptr());
        let inner: *const A = &self.0;
        if sees.is_null() {
            dlerror();
            api = null_mut();
        } else if transmute::<*mut u8, SeesAllocator>(sees)(Self::probe, inner.cast()) {
            api = null_mut();
        }
        API.store(api.cast(), Ordering::Relaxed);
        api.cast()
    }

    #[inline(always)]
    unsafe fn api(&self) -> Option<&'static Api> {
        match API.load(Ordering::Relaxed) {
            NOT_SOUGHT => self.find_api().as_ref(),
            api => api.as_ref(),
        }
    }

    #[inline(always)]
    unsafe fn report(&self, block: *mut u8, size: usize) -> *mut u8 {
        if let Some(api) = self.api() {
            (api.pool_alloc)(block, size);
        }
        block
    }

    #[inline(always)]
    unsafe fn forget(&self, block: *mut u8) {
        if let Some(api) = self.api() {
            (api.pool_free)(block);
        }
    }
}

unsafe impl<A: GlobalAlloc> GlobalAlloc for Profiled<A> {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        self.report(self.0.alloc(layout), layout.size())
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        self.report(self.0.alloc_zeroed(layout), layout.size())
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        self.forget(block);
        self.0.dealloc(block, layout);
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        self.forget(block);
        let resized = self.0.realloc(block, layout, size);
        if resized.is_null() {
            self.report(block, layout.size());
        }
        self.report(resized, size)
    }
}
