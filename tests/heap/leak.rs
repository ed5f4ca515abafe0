// Leaks 200 MiB among ten times as much that it frees.
static mut KEPT: *const u8 = std::ptr::null();

fn block() -> Vec<u8> {
    let block = Vec::with_capacity(1024);
    unsafe { std::ptr::write_volatile(std::ptr::addr_of_mut!(KEPT), block.as_ptr()) };
    block
}

#[no_mangle]
#[inline(never)]
fn leaker() {
    std::mem::forget(block());
}

#[no_mangle]
#[inline(never)]
fn churner() {
    for _ in 0..10 {
        block();
    }
}

fn main() {
    for _ in 0..200 * 1024 {
        leaker();
        churner();
    }
}
