//! Compiles src/main.rs a second time, for the GPU, and finds the CUDA runtime.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

fn variable(name: &str) -> PathBuf {
    env::var_os(name).expect("Cargo sets it").into()
}

/// A compiler that makes PTX, for sm_75 and every later card.
fn compile(mut rustc: Command, name: &str, source: &Path, flags: &str) {
    let out = variable("OUT_DIR");
    // The GPU target uses unstable features. This lets a stable compiler accept them.
    rustc.env("RUSTC_BOOTSTRAP", "1");
    rustc.args("--target nvptx64-nvidia-cuda -C target-cpu=sm_75 -O".split(' '));
    rustc.args(["--crate-name", name]).args(flags.split(' '));
    rustc.arg("-L").arg(&out).arg("--out-dir").arg(&out);
    let status = rustc.arg(source).status().expect("cannot start rustc");
    assert!(status.success(), "{name} does not compile for the GPU");
}

fn rustc() -> Command {
    Command::new(variable("RUSTC"))
}

/// The part of the standard library that needs no operating system. This is slow, and done once.
fn compile_core() {
    let out = variable("OUT_DIR");
    if out.join("libcompiler_builtins.rlib").exists() {
        return;
    }
    let sysroot = rustc().arg("--print=sysroot").output().unwrap().stdout;
    let sysroot = Path::new(std::str::from_utf8(&sysroot).unwrap().trim());
    let core = sysroot.join("lib/rustlib/src/rust/library/core");
    let manifest = fs::read_to_string(core.join("Cargo.toml"))
        .expect("Rust's source is missing: `rustup component add rust-src`");
    let edition = manifest.lines().find(|line| line.starts_with("edition"));
    let edition = edition.and_then(|line| line.split('"').nth(1)).unwrap();
    let library = format!("--edition {edition} --crate-type rlib --cap-lints allow");
    compile(rustc(), "core", &core.join("src/lib.rs"), &library);

    // rustc insists on a library of routines such as 128-bit division. The kernel needs none.
    let builtins = out.join("builtins.rs");
    let empty = "#![feature(compiler_builtins)] #![compiler_builtins] #![no_std]";
    fs::write(&builtins, empty).unwrap();
    compile(rustc(), "compiler_builtins", &builtins, &library);
}

/// Writes kernel.s, which is PTX. Link-time optimisation copies in what it uses from `core`.
fn compile_kernel() {
    let mut compiler = rustc();
    // Under `cargo clippy`, the kernel is checked too.
    if let Some(clippy) = env::var_os("RUSTC_WORKSPACE_WRAPPER").filter(|path| !path.is_empty()) {
        compiler = Command::new(clippy);
        compiler.arg(variable("RUSTC"));
    }
    let flags = "--edition 2024 --crate-type staticlib --emit asm,link -C lto \
                 -C debuginfo=line-directives-only";
    compile(compiler, "kernel", Path::new("src/main.rs"), flags);
}

/// The toolkit is CUDA_HOME, or else the one whose nvcc is on PATH, or else /usr/local/cuda.
fn find_runtime() {
    let path = env::var_os("PATH").unwrap_or_default();
    let nvcc = env::split_paths(&path).find_map(|bin| bin.join("nvcc").canonicalize().ok());
    let toolkit = env::var_os("CUDA_HOME")
        .map(PathBuf::from)
        .or_else(|| Some(nvcc?.ancestors().nth(2)?.into()))
        .unwrap_or("/usr/local/cuda".into());
    for folder in ["lib64", "lib"].map(|name| toolkit.join(name)) {
        let folder = folder.display();
        println!("cargo::rustc-link-search={folder}");
        println!("cargo::rustc-link-arg=-Wl,--enable-new-dtags,-rpath,{folder}");
    }
}

fn main() {
    println!("cargo::rerun-if-changed=src");
    println!("cargo::rerun-if-env-changed=CUDA_HOME");
    compile_core();
    compile_kernel();
    find_runtime();
}
