#[test]
fn half_are_odd() {
    assert_eq!((0..10).filter(|&n| parity::parity(n) == "odd").count(), 5);
}
