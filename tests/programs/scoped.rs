// Allocates through a method that is inlined, and through the standard library's generics.
use std::collections::BTreeMap;

mod store {
    pub struct Shelf(pub Vec<u8>);

    impl Shelf {
        #[inline(always)]
        fn take(&mut self, size: usize) {
            self.0.reserve_exact(size); // line: take
        }
    }

    #[inline(never)]
    pub fn stock(size: usize) -> Shelf {
        let mut shelf = Shelf(Vec::new());
        shelf.take(size); // line: stock
        shelf
    }
}

fn main() {
    let shelf = store::stock(123456 * std::env::args().count()); // line: main
    let index: BTreeMap<String, usize> = (0..100).map(|i| (format!("key {}", i), i)).collect();
    println!("{:p} {}", shelf.0.as_ptr(), index.len());
    std::mem::forget((shelf, index));
}
