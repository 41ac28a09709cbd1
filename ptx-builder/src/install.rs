//! Installs what a machine lacks, where any of this user's builds finds it. No build does so by
//! itself: the doctor and `cargo xtask setup` call this.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, anyhow, bail};

use crate::rustc::run;
use crate::settings::{self, LIBDEVICE_IN_TOOLKIT, tools_folder};

/// The release of NVIDIA's packages that is installed.
pub const CUDA_VERSION: &str = "13.0";

/// The folder to install in.
pub fn folder() -> Result<PathBuf> {
    tools_folder().context("there is no home folder to install in; set SIKL_HOME")
}

/// Cargo can watch a file, but not for one that is yet to come. So a build that lacks libdevice
/// depends on this file, which an installation changes.
fn notice() -> Result<PathBuf> {
    Ok(folder()?.join("libdevice-notice"))
}

/// The file for a build to depend on, if it has looked for libdevice in vain.
pub(crate) fn awaited_libdevice() -> Option<PathBuf> {
    let is_chosen = std::env::var_os("SIKL_LIBDEVICE").is_some_and(|value| !value.is_empty());
    if is_chosen || !matches!(settings::libdevice(), Ok(None)) {
        return None;
    }
    let file = std::path::absolute(notice().ok()?).ok()?;
    fs::create_dir_all(file.parent()?).ok()?;
    if let Ok(new) = File::create_new(&file) {
        // Cargo would take a file that is newer than the start of the build for an edit.
        new.set_modified(SystemTime::UNIX_EPOCH + Duration::from_secs(1)).ok()?;
    }
    file.is_file().then_some(file)
}

/// Makes the next build of each crate that lacked libdevice look for it again.
pub fn announce_libdevice() -> Result<()> {
    fs::create_dir_all(folder()?)?;
    let file = notice()?;
    fs::write(&file, format!("{:?}\n", SystemTime::now()))
        .with_context(|| format!("cannot write {}", file.display()))
}

/// Takes libdevice out of NVIDIA's own package, which pip or else conda fetches.
pub fn fetch_libdevice() -> Result<()> {
    replace(&folder()?.join("libdevice"), |staged| {
        let package = staged.join("package");
        from_wheels(&package, &["nvidia-nvvm"]).or_else(|pip| {
            let packages = [format!("cuda-version={CUDA_VERSION}"), "cuda-nvvm-tools".into()];
            from_conda_forge(&package, &packages)
                .map_err(|conda| anyhow!("with pip: {pip:#}\nwith conda: {conda:#}"))
        })?;
        let file = staged.join("kept").join(LIBDEVICE_IN_TOOLKIT);
        fs::create_dir_all(file.parent().unwrap_or(staged))?;
        fs::copy(package.join(LIBDEVICE_IN_TOOLKIT), file)
            .context("the package has no libdevice")?;
        Ok(staged.join("kept"))
    })
}

/// Fills a folder beside `folder` and then renames it, so that an interrupted install leaves nothing.
fn replace(folder: &Path, fill: impl FnOnce(&Path) -> Result<PathBuf>) -> Result<()> {
    let scratch = crate::cache::scratch_beside(folder)?;
    let filled = fill(&scratch.path().join("new"))?;
    // There may be no old one.
    let _ = fs::remove_dir_all(folder);
    Ok(fs::rename(filled, folder)?)
}

/// Makes `folder` an environment with these packages.
pub fn from_conda_forge(folder: &Path, packages: &[String]) -> Result<()> {
    let is_present =
        |name: &&str| Command::new(name).arg("--version").stdout(Stdio::null()).status().is_ok();
    let Some(conda) = ["micromamba", "mamba", "conda"].into_iter().find(is_present) else {
        bail!("none of micromamba, mamba and conda is installed");
    };
    replace(folder, |staged| {
        let options = "create --yes --quiet --override-channels --channel conda-forge --prefix";
        run(Command::new(conda).args(options.split(' ')).arg(staged).args(packages))?;
        Ok(staged.into())
    })
}

/// Makes `folder` a toolkit with these of NVIDIA's packages for Python.
pub fn from_wheels(folder: &Path, names: &[&str]) -> Result<()> {
    replace(folder, |staged| {
        let mut pip = Command::new("python3");
        pip.args("-m pip install --quiet --no-deps --only-binary=:all: --target".split(' '))
            .arg(staged);
        run(pip.args(names.iter().map(|name| format!("{name}=={CUDA_VERSION}.*"))))?;
        Ok(staged.join("nvidia/cu13"))
    })
}
