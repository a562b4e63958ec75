//! Builds the static `salt-call` and packs it, so that the controller can embed it.
//!
//! Cargo cannot yet make one package depend on another's binary, so this runs a second cargo.
//! `RSALT_THIN_BUILD_DIR` moves that build out of this package's output folder, and
//! `RSALT_THIN_BINARY` names a ready `salt-call` to embed in its place. With `RSALT_THIN_PATH`,
//! nothing is embedded: see `scripts/cargo`.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use sha2::{Digest, Sha256};

#[path = "src/bundle/pack.rs"]
mod pack;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

fn main() -> Result<()> {
    println!("cargo::rerun-if-env-changed=RSALT_THIN_BINARY");
    println!("cargo::rerun-if-env-changed=RSALT_THIN_PATH");
    let out = PathBuf::from(env::var("OUT_DIR")?);
    let arch = env::var("CARGO_CFG_TARGET_ARCH")?;
    let release = env::var("PROFILE")? == "release";

    let binary = match env::var_os("RSALT_THIN_BINARY") {
        Some(ready) => {
            println!("cargo::rerun-if-changed={}", ready.display());
            Some(PathBuf::from(ready))
        }
        None if env::var_os("RSALT_THIN_PATH").is_some() => None,
        // clippy makes no program to embed it in.
        None if env::var_os("CLIPPY_ARGS").is_some() => None,
        None if env::var("CARGO_CFG_TARGET_OS")? == "linux" => Some(build(&out, release)?),
        // Elsewhere the controller takes its thins from beside itself.
        None => None,
    };
    let archive = match binary {
        Some(binary) => pack::pack(&fs::read(binary)?, if release { 9 } else { 1 })?,
        None => Vec::new(),
    };
    let digest = hex::encode(Sha256::digest(&archive));
    fs::write(out.join("thin.tar.gz"), archive)?;
    println!("cargo::rustc-env=RSALT_THIN_DIGEST={digest}");
    println!("cargo::rustc-env=RSALT_THIN_ARCH={arch}");
    Ok(())
}

fn build(out: &Path, release: bool) -> Result<PathBuf> {
    for input in ["thin", "crates", "Cargo.toml", "Cargo.lock"] {
        println!("cargo::rerun-if-changed={input}");
    }
    let target = env::var("TARGET")?;
    let (profile, profile_dir) = if release {
        ("thin", "thin")
    } else {
        ("dev", "debug")
    };
    let target_dir = out.join("thin");
    let build_dir = env::var_os("RSALT_THIN_BUILD_DIR").map_or(target_dir.clone(), PathBuf::from);

    let status = Command::new(env::var("CARGO")?)
        .args(["build", "--locked", "--package", "rsalt-thin"])
        .args(["--profile", profile, "--target", &target])
        .env("CARGO_TARGET_DIR", &target_dir)
        // A build folder shared with the outer cargo would wait for that cargo's lock.
        .env("CARGO_BUILD_BUILD_DIR", build_dir)
        .env("CARGO_ENCODED_RUSTFLAGS", rustflags(release).join("\x1f"))
        .env_remove("RUSTC_WORKSPACE_WRAPPER")
        .status()?;
    if !status.success() {
        return Err("building salt-call failed; it needs a C compiler and a static libc".into());
    }
    Ok(target_dir.join(target).join(profile_dir).join("salt-call"))
}

/// The outer flags are left out on purpose: `target-cpu=native` must not reach other hosts.
fn rustflags(release: bool) -> Vec<String> {
    let mut flags = vec![
        "-Ctarget-feature=+crt-static".to_owned(),
        "-Cstrip=symbols".to_owned(),
    ];
    // With no path of this machine in it, the same source gives the same thin.
    if release && let Some(home) = env::var_os("CARGO_HOME") {
        flags.push(format!("--remap-path-prefix={}=/cargo", home.display()));
    }
    flags
}
