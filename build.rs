//! Builds the static `salt-call` and packs it, so that the controller can embed it.
//!
//! Cargo cannot yet make one package depend on another's binary, so this runs a second cargo.
//! `RSALT_THIN_BUILD_DIR` moves that build out of this package's output folder, and
//! `RSALT_THIN_BINARY` names a ready `salt-call` to embed in its place. With `RSALT_THIN_PATH`,
//! nothing is embedded: see `scripts/cargo`.

use std::error::Error;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use liblzma::stream::{Check, Filters, LzmaOptions, MtStreamBuilder};
use liblzma::write::XzEncoder;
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
    let (as_gzip, as_xz) = match binary {
        Some(binary) => {
            let tar = pack::tar(&fs::read(binary)?)?;
            let level = if release { 9 } else { 1 };
            (pack::gzip(&tar, level)?, xz(&tar, level, &arch)?)
        }
        None => Default::default(),
    };
    for (suffix, archive) in [("gz", as_gzip), ("xz", as_xz)] {
        let digest = hex::encode(Sha256::digest(&archive));
        let name = suffix.to_uppercase();
        println!("cargo::rustc-env=RSALT_THIN_DIGEST_{name}={digest}");
        fs::write(out.join(format!("thin.tar.{suffix}")), archive)?;
    }
    println!("cargo::rustc-env=RSALT_THIN_ARCH={arch}");
    Ok(())
}

/// In two blocks, which a host unpacks side by side. More would cost more bytes than they save time.
fn xz(tar: &[u8], level: u32, arch: &str) -> Result<Vec<u8>> {
    let mut filters = Filters::new();
    // The filters for other CPUs are newer than many hosts' xz.
    if arch == "x86_64" {
        filters.x86();
    }
    let mut options = LzmaOptions::new_preset(level)?;
    // The dictionary is memory that the host must spare, and instructions are not aligned.
    filters.lzma2(options.dict_size(8 << 20).position_bits(0));
    let stream = MtStreamBuilder::new()
        .threads(2)
        .block_size(tar.len().div_ceil(2) as u64)
        .filters(filters)
        .check(Check::Crc32)
        .encoder()?;
    let mut encoder = XzEncoder::new_stream(Vec::new(), stream);
    encoder.write_all(tar)?;
    Ok(encoder.finish()?)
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
