//! The crates that cargo has built, read from the records that it leaves in the target directory.
//!
//! `cargo metadata` would not tell which features and build-script settings this very build used,
//! and it locks files in the home directory.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use serde::Deserialize;

use crate::model::{Recipe, UnitId};
use crate::rustc::{DepInfo, HostCommand};

#[derive(Debug)]
struct Unit {
    /// `target/<profile>`.
    profile: PathBuf,
    record: Record,
    dependencies: Vec<(String, UnitId)>,
    build_script_output: Option<PathBuf>,
}

/// The parts of cargo's fingerprint file that matter here.
#[derive(Debug, Default, Deserialize)]
struct Record {
    /// A JSON list inside a string.
    features: String,
    /// Package, name in the source, whether it is public, and the dependency's fingerprint.
    deps: Vec<(u64, String, bool, u64)>,
    #[serde(default)]
    rustflags: Vec<String>,
}

/// The file that holds a unit's fingerprint, by that fingerprint.
type Index = BTreeMap<u64, PathBuf>;

#[derive(Debug)]
pub(crate) struct Units {
    units: BTreeMap<UnitId, Unit>,
    pub(crate) own: UnitId,
    own_recipe: Recipe,
    pub(crate) sikl: UnitId,
}

impl Units {
    pub(crate) fn read(command: &HostCommand, root: &Path) -> Result<Self> {
        // Cargo starts a library while its dependencies are still generating code, and writes their
        // records only when they end.
        let deadline = Instant::now() + Duration::from_secs(600);
        loop {
            match Self::try_read(command, root) {
                Err(_) if Self::is_pipelined(command) && Instant::now() < deadline => {
                    std::thread::sleep(Duration::from_millis(100));
                }
                result => {
                    return result.context(
                        "cannot read cargo's records of this crate's dependencies; Sikl needs a build by \
                         cargo, and `cargo clean` mends damaged records",
                    );
                }
            }
        }
    }

    fn is_pipelined(command: &HostCommand) -> bool {
        let pending = |path: &Path| path.extension().is_some_and(|extension| extension == "rmeta");
        command
            .externs()
            .any(|(_, path)| pending(path) && path.with_file_name("../.fingerprint").is_dir())
    }

    fn try_read(command: &HostCommand, root: &Path) -> Result<Self> {
        let (_, sikl) = command.sikl().context("the crate does not depend on `sikl`")?;
        let searched = command.values("-L").filter_map(|value| value.strip_prefix("dependency="));
        let mut profiles: Vec<&Path> =
            searched.map(Path::new).chain(sikl.parent()).filter_map(Path::parent).collect();
        profiles.sort();
        profiles.dedup();
        let index = index(&profiles);

        let mut cfgs: Vec<String> = command.values("--cfg").map(String::from).collect();
        cfgs.extend(command.is_test().then(|| "test".into()));
        let own_recipe = Recipe {
            root: root.into(),
            edition: command.edition().into(),
            cfgs,
            env: Vec::new(),
            is_fetched: false,
        };
        let own = UnitId(command.unit_name());
        let mut units =
            Units { units: BTreeMap::new(), own: own.clone(), own_recipe, sikl: id_of(sikl) };

        let by_id: BTreeMap<UnitId, &PathBuf> =
            index.values().filter_map(|file| Some((id_at(file)?, file))).collect();
        let mut dependencies = Vec::new();
        for (name, path) in command.externs() {
            let id = id_of(path);
            let file =
                by_id.get(&id).with_context(|| format!("no record of {}", path.display()))?;
            units.load(&id, file, &index)?;
            dependencies.push((name.to_string(), id));
        }
        let profile = sikl.ancestors().nth(2).unwrap_or(Path::new(".")).into();
        units.units.insert(
            own,
            Unit { profile, record: Record::default(), dependencies, build_script_output: None },
        );
        Ok(units)
    }

    fn load(&mut self, id: &UnitId, file: &Path, index: &Index) -> Result<()> {
        if self.units.contains_key(id) {
            return Ok(());
        }
        let record: Record = serde_json::from_slice(&fs::read(file.with_added_extension("json"))?)?;
        let profile = file.ancestors().nth(3).context("misplaced record")?;
        let mut unit = Unit {
            profile: profile.into(),
            record,
            dependencies: Vec::new(),
            build_script_output: None,
        };
        let is_macro = library_path(profile, id).exists();
        for (_, name, _, fingerprint) in unit.record.deps.iter().filter(|_| !is_macro) {
            // Of the runtime's own dependencies, the GPU needs only these.
            if *id == self.sikl && !matches!(name.as_str(), "sikl_device" | "sikl_macros") {
                continue;
            }
            let file = index
                .get(fingerprint)
                .with_context(|| format!("no record of `{name}`, which {} needs", id.0))?;
            match id_at(file) {
                Some(dependency) => {
                    self.load(&dependency, file, index)?;
                    unit.dependencies.push((name.clone(), dependency));
                }
                None => {
                    let folder = file.parent().and_then(Path::file_name).unwrap_or_default();
                    unit.build_script_output =
                        Some(profile.join("build").join(folder).join("output"));
                }
            }
        }
        self.units.insert(id.clone(), unit);
        Ok(())
    }

    pub(crate) fn ids(&self) -> impl Iterator<Item = &UnitId> {
        self.units.keys()
    }

    /// A unit's dependencies, each under the name that its source uses.
    pub(crate) fn dependencies(&self, id: &UnitId) -> &[(String, UnitId)] {
        self.units.get(id).map_or(&[], |unit| &unit.dependencies)
    }

    pub(crate) fn dependency(&self, id: &UnitId, name: &str) -> Option<&UnitId> {
        self.dependencies(id).iter().find(|(known, _)| known == name).map(|(_, id)| id)
    }

    /// The unit of the crate that is really called `name`, nearest to `from` first.
    pub(crate) fn find(&self, from: &UnitId, name: &str) -> Option<&UnitId> {
        let mut queue: Vec<&UnitId> = self.dependencies(from).iter().map(|(_, id)| id).collect();
        let mut next = 0;
        while let Some(&id) = queue.get(next) {
            if id.crate_name() == name {
                return Some(id);
            }
            for (_, dependency) in self.dependencies(id) {
                if !queue.contains(&dependency) {
                    queue.push(dependency);
                }
            }
            next += 1;
        }
        None
    }

    /// The folders in which rustc finds procedural macros.
    pub(crate) fn macro_folders(&self) -> Vec<PathBuf> {
        let mut folders: Vec<_> =
            self.units.values().map(|unit| unit.profile.join("deps")).collect();
        folders.sort();
        folders.dedup();
        folders
    }

    /// The library of a procedural macro, which serves the GPU's build as it is.
    pub(crate) fn macro_library(&self, id: &UnitId) -> Option<PathBuf> {
        let profile = &self.units.get(id).filter(|_| *id != self.own)?.profile;
        let library = library_path(profile, id);
        (library.exists() && !library.with_extension("rlib").exists()).then_some(library)
    }

    pub(crate) fn recipe(&self, id: &UnitId) -> Result<Recipe> {
        if *id == self.own {
            return Ok(self.own_recipe.clone());
        }
        let unit = &self.units[id];
        let listing = unit.profile.join("deps").join(&id.0).with_added_extension("d");
        let text = fs::read_to_string(&listing)
            .with_context(|| format!("cannot read {}", listing.display()))?;
        let DepInfo { files, env } = DepInfo::parse(&text);
        let named =
            files.first().with_context(|| format!("{} names no source", listing.display()))?;
        // Cargo names files of the workspace from its root, which is not always where we run.
        let bases = std::iter::once(Path::new("")).chain(unit.profile.ancestors());
        let Some(root) = bases.map(|base| base.join(named)).find(|root| root.is_file()) else {
            bail!("cannot find {}, the source of `{}`", named.display(), id.crate_name());
        };

        let features: Vec<String> = serde_json::from_str(&unit.record.features)?;
        let mut cfgs: Vec<String> =
            features.iter().map(|feature| format!("feature=\"{feature}\"")).collect();
        let flags = &unit.record.rustflags;
        cfgs.extend(flags.windows(2).filter(|pair| pair[0] == "--cfg").map(|pair| pair[1].clone()));
        cfgs.extend(flags.iter().filter_map(|flag| flag.strip_prefix("--cfg=")).map(String::from));
        if let Some(output) = &unit.build_script_output {
            let output =
                fs::read(output).with_context(|| format!("cannot read {}", output.display()))?;
            let output = String::from_utf8_lossy(&output);
            let set = output.lines().filter_map(|line| {
                line.strip_prefix("cargo:")?.trim_start_matches(':').strip_prefix("rustc-cfg=")
            });
            cfgs.extend(set.map(String::from));
        }

        let absolute = std::path::absolute(&root)?;
        let package = absolute.ancestors().find(|folder| folder.join("Cargo.toml").is_file());
        let package = package.with_context(|| format!("no Cargo.toml above {}", root.display()))?;
        let mut env: Vec<_> =
            env.into_iter().filter_map(|(name, value)| Some((name, value?))).collect();
        env.push(("CARGO_MANIFEST_DIR".into(), package.to_string_lossy().into()));
        let text = absolute.to_string_lossy();
        let is_fetched = text.contains("/registry/src/")
            || text.contains("/git/checkouts/")
            || package.join(".cargo-checksum.json").exists();
        Ok(Recipe { root, edition: edition(package)?, cfgs, env, is_fetched })
    }
}

fn library_path(profile: &Path, id: &UnitId) -> PathBuf {
    profile.join("deps").join(format!("lib{}{}", id.0, std::env::consts::DLL_SUFFIX))
}

fn index(profiles: &[&Path]) -> Index {
    let entries = |folder: PathBuf| {
        fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
    };
    let files =
        profiles.iter().flat_map(|profile| entries(profile.join(".fingerprint"))).flat_map(entries);
    let fingerprint = |file: &Path| {
        let name = file.file_name()?.to_str()?;
        let wanted = (name.starts_with("lib-") || name.starts_with("run-build-script"))
            && !name.ends_with(".json");
        let text = fs::read_to_string(wanted.then_some(file)?).ok()?;
        Some(u64::from_str_radix(&text, 16).ok()?.swap_bytes())
    };
    files.filter_map(|file| Some((fingerprint(&file)?, file))).collect()
}

fn id_of(library: &Path) -> UnitId {
    let stem = library.file_stem().unwrap_or_default().to_string_lossy();
    UnitId(stem.strip_prefix("lib").unwrap_or(&stem).into())
}

/// The library whose fingerprint is in `file`, or `None` if that is a build script's.
fn id_at(file: &Path) -> Option<UnitId> {
    let name = file.file_name()?.to_str()?.strip_prefix("lib-")?.replace('-', "_");
    let (_, hash) = file.parent()?.file_name()?.to_str()?.rsplit_once('-')?;
    // A crate that is also a C library has no hash in its file names.
    let deps = file.ancestors().nth(3)?.join("deps");
    let hashed = format!("{name}-{hash}");
    let is_plain =
        !deps.join(format!("{hashed}.d")).exists() && deps.join(format!("{name}.d")).exists();
    Some(UnitId(if is_plain { name } else { hashed }))
}

fn edition(package: &Path) -> Result<String> {
    let manifest = |folder: &Path| {
        fs::read_to_string(folder.join("Cargo.toml")).ok()?.parse::<toml::Table>().ok()
    };
    let own = manifest(package)
        .with_context(|| format!("cannot read the Cargo.toml in {}", package.display()))?;
    let edition = match own.get("package").and_then(|package| package.get("edition")) {
        None => Some("2015".into()),
        Some(toml::Value::String(edition)) => Some(edition.clone()),
        Some(_) => {
            let named = own["package"]
                .get("workspace")
                .and_then(toml::Value::as_str)
                .map(|path| package.join(path));
            named.as_deref().unwrap_or(package).ancestors().find_map(|folder| {
                Some(
                    manifest(folder)?
                        .get("workspace")?
                        .get("package")?
                        .get("edition")?
                        .as_str()?
                        .to_string(),
                )
            })
        }
    };
    edition.with_context(|| format!("cannot find the edition that {} inherits", package.display()))
}
