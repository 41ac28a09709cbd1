//! The cube in VTK's legacy format, which ParaView and VisIt open. Its numbers are big-endian.

use std::fs::File;
use std::io::{BufWriter, Result, Write};
use std::path::Path;

use crate::lattice::State;

pub(crate) fn write(path: &Path, side: usize, cube: &[State]) -> Result<()> {
    let mut file = BufWriter::new(File::create(path)?);
    writeln!(file, "# vtk DataFile Version 3.0\nA Beltrami flow, in lattice units\nBINARY")?;
    writeln!(file, "DATASET STRUCTURED_POINTS\nDIMENSIONS {side} {side} {side}")?;
    writeln!(file, "ORIGIN 0 0 0\nSPACING 1 1 1\nPOINT_DATA {}", cube.len())?;
    writeln!(file, "SCALARS pressure float 1\nLOOKUP_TABLE default")?;
    cube.iter().try_for_each(|state| file.write_all(&(state.excess / 3.0).to_be_bytes()))?;
    writeln!(file, "\nVECTORS velocity float")?;
    cube.iter()
        .flat_map(|state| state.velocity)
        .try_for_each(|u| file.write_all(&u.to_be_bytes()))?;
    writeln!(file)?;
    file.flush()
}
