//! The exercises are built into the program, so a new or changed one must rebuild it.

fn main() {
    println!("cargo::rerun-if-changed=data");
}
