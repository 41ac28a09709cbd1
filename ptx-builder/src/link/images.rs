//! Finishes each kernel's modules with the user's lines, and gathers them for the macro.

use std::fs;
use std::path::Path;

use anyhow::Result;

use super::assemble::{assemble, machine_code_file};
use super::job::{Job, Linked, PtxFile};
use crate::cache::{self, Build};
use crate::model::site::Written;
use crate::model::{Architecture, Image, Module, SourceMap, Target};
use crate::nvptx::lines::Origin;
use crate::parallel;
use crate::settings::MachineCode;

/// `kernels` has the site and the keys of each of the job's. The link step's files are in `from`,
/// and the finished ones are kept in `to`.
pub(crate) fn images(
    job: &Job,
    linked: &[Linked],
    kernels: &[(&Written, &[[u64; 2]])],
    (map, machine_code): (&SourceMap, Option<&MachineCode>),
    [from, to]: [&Path; 2],
) -> Result<Vec<Image>> {
    let folder = &std::env::current_dir()?;
    let closures: Vec<_> =
        kernels.iter().map(|(site, _)| (site.file.as_str(), site.at.line)).collect();
    let origin = |index: usize| Origin {
        map,
        closure: closures[index],
        panic_places: &linked[index].panic_places,
        folder,
    };
    // The runtime takes the newest PTX that a card runs, so only that is assembled for it.
    let cards = |linked: &Linked, architecture| {
        let built = linked.architectures();
        let all = machine_code.into_iter().flat_map(|wanted| &wanted.cards).copied();
        all.filter(move |&card| built.iter().rfind(|it| it.runs_on(card)) == Some(&architecture))
    };
    let codes: Vec<_> = linked.iter().map(|kernel| kernel.code_key).collect();
    let key = cache::digest(&(codes, &closures, map, folder, machine_code));
    cache::get_or_build(to, key, Build::Plain, |staged, _| {
        let finish = |index: usize| {
            for PtxFile { name, architecture, .. } in &linked[index].modules {
                let file = staged.join(name);
                fs::write(&file, origin(index).write_into(&fs::read_to_string(from.join(name))?)?)?;
                if let Some(MachineCode { ptxas, .. }) = machine_code {
                    cards(&linked[index], *architecture)
                        .try_for_each(|card| assemble(ptxas, &file, *architecture, card))?;
                }
            }
            Ok(())
        };
        parallel::map(linked.len(), parallel::threads(), finish).map(drop)
    })?;

    let mut images = Vec::new();
    for (index, (kernel, linked)) in job.kernels.iter().zip(linked).enumerate() {
        let target = |architecture: Architecture| {
            let files = linked.modules.iter().filter(|file| file.architecture == architecture);
            let modules =
                files.map(|file| module(file, &origin(index), cards(linked, architecture), to));
            Ok(Target { architecture, modules: modules.collect::<Result<_>>()? })
        };
        images.push(Image {
            keys: kernels[index].1.to_vec(),
            name: kernel.name.clone(),
            targets: linked.architectures().into_iter().map(target).collect::<Result<_>>()?,
            lanes: linked.facts.lanes as usize,
            max_group_size: kernel.options.max_group_size(),
            cluster: kernel.options.cluster(),
            prints: linked.prints,
            stack_bytes: linked.stack_bytes as usize,
            tile_memory: linked.tile_memory,
        });
    }
    Ok(images)
}

fn module(
    file: &PtxFile,
    origin: &Origin<'_>,
    cards: impl Iterator<Item = u32>,
    folder: &Path,
) -> Result<Module> {
    let (path, mut form) = (folder.join(&file.name), file.form.clone());
    for check in &mut form.checks {
        let (file, line) = match check.line {
            0 => origin.closure,
            line => origin.locate(&check.file, line),
        };
        (check.file, check.line) = (file.into(), line);
    }
    let code = |card| Ok((card, fs::read(machine_code_file(&path, card))?));
    let machine_code = cards.map(code).collect::<Result<_>>()?;
    Ok(Module { ptx: fs::read_to_string(&path)?, form, machine_code })
}
