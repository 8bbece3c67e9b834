//! cargo build --release --example leak && heapprof run -- target/release/examples/leak
use std::alloc::System;
use std::thread::sleep;
use std::time::Duration;

// In place of System, name your own allocator, such as tikv_jemallocator::Jemalloc.
#[global_allocator]
static ALLOCATOR: heapprof::Profiled<System> = heapprof::Profiled(System);

#[inline(never)]
fn remember_request(log: &mut Vec<Vec<u8>>) {
    log.push(vec![1; 100_000]);
}

fn main() {
    let mut log = Vec::new();
    for _ in 0..500 {
        remember_request(&mut log);
        sleep(Duration::from_millis(10));
    }
    println!("kept {} requests", log.len());
    std::mem::forget(log);
}
