//! Finishes each kernel's PTX with the user's lines, and gathers it for the macro.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};

use super::job::{Job, Linked, PtxFile};
use crate::cache::{self, Build};
use crate::model::site::Written;
use crate::model::{Architecture, Image, SourceMap, Target, Variant};
use crate::nvptx::lines::Origin;
use crate::parallel;

/// `kernels` has the site and the keys of each of the job's. The link step's files are in `from`,
/// and the finished ones are kept in `to`.
pub(crate) fn images(
    job: &Job,
    linked: &[Linked],
    kernels: &[(&Written, &[[u64; 2]])],
    map: &SourceMap,
    [from, to]: [&Path; 2],
) -> Result<Vec<Image>> {
    let folder = &std::env::current_dir()?;
    let closures: Vec<_> =
        kernels.iter().map(|(site, _)| (site.file.as_str(), site.at.line)).collect();
    let codes: Vec<_> = linked.iter().map(|kernel| kernel.code_key).collect();
    cache::get_or_build(
        to,
        cache::digest(&(codes, &closures, map, folder)),
        Build::Plain,
        |staged, _| {
            let finish = |index: usize| {
                let (kernel, closure) = (&linked[index], closures[index]);
                let origin = Origin { map, closure, panic_places: &kernel.panic_places, folder };
                kernel.modules.iter().try_for_each(|PtxFile { name, .. }| {
                    Ok(fs::write(
                        staged.join(name),
                        origin.write_into(&fs::read_to_string(from.join(name))?)?,
                    )?)
                })
            };
            parallel::map(linked.len(), parallel::threads(), finish).map(drop)
        },
    )?;

    let mut images = Vec::new();
    for ((kernel, linked), (_, keys)) in job.kernels.iter().zip(linked).zip(kernels) {
        let targets =
            job.settings.architectures.iter().map(|&architecture| target(linked, architecture, to));
        images.push(Image {
            keys: keys.to_vec(),
            name: kernel.name.clone(),
            targets: targets.collect::<Result<_>>()?,
            lanes: linked.facts.lanes as usize,
            max_group_size: kernel.options.max_group_size(),
            prints: linked.prints,
            stack_bytes: linked.stack_bytes as usize,
        });
    }
    Ok(images)
}

fn target(linked: &Linked, architecture: Architecture, folder: &Path) -> Result<Target> {
    let files = || linked.modules.iter().filter(|file| file.architecture == architecture);
    let read = |file: &PtxFile| fs::read_to_string(folder.join(&file.name));
    let checked = |variant| {
        files().find(|file| file.variant == variant && file.proof.is_none()).map(read).transpose()
    };
    let (general, narrow) = checked(Variant::General)?
        .zip(checked(Variant::Narrow)?)
        .context("a kernel lacks its PTX")?;
    let proven =
        files().find_map(|file| file.proof.clone().map(|proof| read(file).map(|ptx| (ptx, proof))));
    Ok(Target {
        architecture: architecture.0,
        general,
        narrow,
        wide: checked(Variant::Wide)?,
        proven: proven.transpose()?,
    })
}
