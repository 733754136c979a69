pub fn parity(n: u32) -> &'static str {
    match n % 2 {
        0 => "even",
        _ => "odd",
    }
}

pub fn never_called() -> u32 {
    7
}

#[test]
fn zero_is_even() {
    assert_eq!(parity(0), "even");
}
