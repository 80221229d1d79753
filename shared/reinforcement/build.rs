//! Compiles the games of `kernels/` for the host too.

fn main() {
    println!("cargo::rerun-if-changed=kernels");
    println!("cargo::rerun-if-changed=src/games.cpp");
    // With no fused multiply-add, here or on the device, both round alike.
    cc::Build::new()
        .cpp(true)
        .std("c++17")
        .flag("-ffp-contract=off")
        .file("src/games.cpp")
        .cpp_link_stdlib(None)
        .compile("games");
}
