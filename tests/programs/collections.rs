// Allocates through Rust's library: collections, formatting, boxed closures and a thread.
use std::collections::BTreeMap;

fn fill() -> usize {
    let mut index: BTreeMap<String, Vec<Box<dyn Fn() -> usize>>> = BTreeMap::new();
    for i in 0..200 {
        let key = format!("key {}", i % 37);
        index.entry(key).or_default().push(Box::new(move || i));
    }
    index.values().flatten().map(|number| number()).sum()
}

fn main() {
    println!("{}", fill() + std::thread::spawn(fill).join().unwrap());
}
