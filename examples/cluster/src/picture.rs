//! A square of values as a PNG file.

use std::fs::File;
use std::io::BufWriter;
use std::path::Path;

/// The highest value is white, and the lowest, or zero, is black.
pub fn write(path: &Path, side: usize, values: &[f64]) -> anyhow::Result<()> {
    let [low, high] = [f64::min, f64::max].map(|pick| values.iter().copied().fold(0.0, pick));
    // Red, green and blue light up one after another. The cast clamps.
    let colour = |value: &f64| {
        let level = 3.0 * (value - low) / (high - low);
        [level, level - 1.0, level - 2.0].map(|share| (255.0 * share) as u8)
    };
    let (file, side) = (BufWriter::new(File::create(path)?), side.try_into()?);
    let mut encoder = png::Encoder::new(file, side, side);
    encoder.set_color(png::ColorType::Rgb);
    let mut writer = encoder.write_header()?;
    writer.write_image_data(&values.iter().flat_map(colour).collect::<Vec<_>>())?;
    Ok(writer.finish()?)
}
