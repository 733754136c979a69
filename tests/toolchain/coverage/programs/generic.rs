// Generics, closures, macros and a function that nothing calls.

macro_rules! bump {
    ($x:expr) => {
        if $x > 2 { $x + 1 } else { $x }
    };
}

fn larger<T: PartialOrd>(a: T, b: T) -> T {
    if a > b { a } else { b }
}

#[allow(dead_code)]
fn unused(x: u32) -> u32 {
    if x > 1 { 2 } else { 3 }
}

fn main() {
    let sum: u32 = (0..5u32).filter(|x| x % 2 == 0).map(|x| bump!(x)).sum();
    match larger(sum, 3) {
        0 => println!("none"),
        n if n > 100 && sum > 1 => println!("many"),
        _ => assert!(larger(1.0, 2.0) > 1.5),
    }
}
