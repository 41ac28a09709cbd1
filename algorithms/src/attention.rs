//! Attention in one kernel, which never stores the scores.

use std::f32::consts::LOG2_E;

use sikl::prelude::*;
use sikl::{Error, Factor, Result, Tile};

/// The queries of one tile.
const ROWS: usize = 128;
const WIDEST_HEAD: usize = 128;

/// `softmax(scale * queries * transpose(keys)) * values`, for each head of each batch.
///
/// Each buffer has the shape `[batch, heads, length, width]`, and may be a view. A head is at most 128 wide,
/// and fastest at 64 or 128. Keys and values may have another length than the queries, and fewer heads,
/// each of which then serves a run of the queries' heads.
///
/// `T` is `f16`, `bf16` or `f32`. Sums are `f32`s, and the weights are rounded to `T`.
///
/// ```
/// use sikl::prelude::*;
/// use sikl_algorithms::Attention;
///
/// #[kernel]
/// fn main() -> sikl::Result<()> {
///     let (ones, mut out) = (Buffer::filled([1, 1, 2, 1], 1.0f32)?, Buffer::filled([1, 1, 2, 1], 0.0)?);
///     let values = Buffer::from_vec([1, 1, 2, 1], vec![2.0, 4.0])?;
///     Attention::new(&ones, &ones, &values).causal().run(&Queue::new()?, &mut out)?;
///     assert_eq!(out.to_vec()?, [2.0, 3.0]);
///     Ok(())
/// }
/// ```
#[derive(Clone, Copy, Debug)]
#[must_use = "nothing happens before `run`"]
pub struct Attention<'a, T> {
    queries: &'a Buffer<T, 4>,
    keys: &'a Buffer<T, 4>,
    values: &'a Buffer<T, 4>,
    scale: f32,
    is_causal: bool,
}

impl<'a, T: Factor<Sum = f32>> Attention<'a, T> {
    /// Every query sees every key, and the scale is one over the root of a head's width.
    pub fn new(
        queries: &'a Buffer<T, 4>,
        keys: &'a Buffer<T, 4>,
        values: &'a Buffer<T, 4>,
    ) -> Self {
        let scale = (queries.shape()[3].max(1) as f32).sqrt().recip();
        Attention { queries, keys, values, scale, is_causal: false }
    }

    /// The last query sees all keys, and each before it one fewer. One that sees none gives zeros.
    pub fn causal(self) -> Self {
        Attention { is_causal: true, ..self }
    }

    /// Another scale, which is positive and finite.
    pub fn scale(self, scale: f32) -> Self {
        Attention { scale, ..self }
    }

    /// Submits it. `output` has the shape of the queries. It is an error if the shapes do not match.
    pub fn run(self, q: &Queue, output: &mut Buffer<T, 4>) -> Result<Event> {
        self.check(output.shape())?;
        let is_narrow = output.shape()[3] <= 64;
        let kernel = if const { size_of::<T>() == 2 } {
            if is_narrow { attend::<T, 64, 128> } else { attend::<T, WIDEST_HEAD, 128> }
        } else if is_narrow {
            attend::<T, 64, 16>
        } else {
            attend::<T, WIDEST_HEAD, 16>
        };
        kernel(q, self, output)
    }

    fn check(&self, output: [usize; 4]) -> Result<()> {
        let [queries, keys, values] = [self.queries, self.keys, self.values].map(|it| it.shape());
        let mistake = if keys != values {
            "keys and values have one shape"
        } else if output != queries {
            "the output has the shape of the queries"
        } else if (queries[0], queries[3]) != (keys[0], keys[3]) {
            "queries and keys have one batch and one width"
        } else if !queries[1].is_multiple_of(keys[1]) {
            "the queries' heads are a multiple of the keys'"
        } else if queries[3] > WIDEST_HEAD {
            "a head is at most 128 wide"
        } else if !(self.scale > 0.0 && self.scale.is_finite()) {
            return Err(Error::invalid_input(format!(
                "attention needs a positive, finite scale, not {}",
                self.scale
            )));
        } else {
            return Ok(());
        };
        Err(Error::invalid_input(format!(
            "attention cannot take queries {queries:?}, keys {keys:?}, values {values:?} and an output {output:?}: {mistake}"
        )))
    }
}

/// Takes `KEYS` keys at a time. Each row's weights are relative to its highest score so far, so when that
/// rises, its sums shrink to match.
#[kernel(name = "attention", float = "fast")]
fn attend<T: Factor<Sum = f32>, const WIDTH: usize, const KEYS: usize>(
    q: &Queue,
    Attention { queries, keys, values, scale, is_causal }: Attention<'_, T>,
    output: &mut Buffer<T, 4>,
) -> Result<Event> {
    let ([_, heads, query_count, _], [_, key_heads, key_count, _]) =
        (queries.shape(), keys.shape());
    let (heads_per_key, scale) = (heads / key_heads.max(1), scale * LOG2_E);
    let (queries, mut output) = (queries.tiles::<ROWS, WIDTH>(), output.tiles_mut::<ROWS, WIDTH>());
    let (keys, values) = (keys.tiles::<KEYS, WIDTH>(), values.tiles::<KEYS, WIDTH>());
    q.parallel_for(output.range(), |t| {
        let [batch, head, row, _] = t.coords();
        // How many keys the query with this number sees.
        let seen_by = |query: usize| match is_causal {
            true => (query + 1 + key_count).saturating_sub(query_count).min(key_count),
            false => key_count,
        };
        let (seen_by_all, steps) =
            (seen_by(row * ROWS), seen_by(row * ROWS + ROWS - 1).div_ceil(KEYS));
        let seen = Tile::<u32, ROWS, 1>::from_fn(t, |[r, _]| seen_by(row * ROWS + r) as u32);

        let mut sum = Tile::<f32, ROWS, WIDTH>::zero(t);
        let mut total = Tile::<f32, ROWS, 1>::zero(t);
        let mut highest = Tile::<f32, ROWS, 1>::filled(t, f32::MIN);
        let first = [batch, head / heads_per_key, 0, 0];
        let (keys, values) =
            (keys.column_from(first).take(steps), values.column_from(first).take(steps));
        queries.stage(t, t.coords(), |queries| {
            t.stream(keys, values, |keys, values| {
                let mut scores = Tile::<f32, ROWS, KEYS>::zero(t);
                scores.add_product(queries, keys.transposed());
                let start = keys.coords()[0] * KEYS;
                if start + KEYS > seen_by_all {
                    let seen = seen.map(|seen| seen.saturating_sub(start as u32));
                    let is_seen = Tile::<u32, ROWS, KEYS>::from_fn(t, |[_, c]| c as u32)
                        .zip(&seen, |c, seen| c < seen);
                    scores = scores.zip(
                        &is_seen,
                        |score, is_seen| if is_seen { score } else { f32::NEG_INFINITY },
                    );
                }
                let new = scores.reduce_rows(f32::max).zip(&highest, f32::max);
                // Subtracting first keeps the highest score's weight at 1, however large that is.
                let weight = |score: f32, new: f32| ((score - new) * scale).exp2();
                let (shrink, weights) = (highest.zip(&new, weight), scores.zip(&new, weight));
                total = total
                    .zip(&shrink, |a, b| a * b)
                    .zip(&weights.reduce_rows(|a, b| a + b), |a, b| a + b);
                (sum, highest) = (sum.zip(&shrink, |a, b| a * b), new);
                sum.add_product(&weights.map(T::from_sum), values);
            })
        });
        let inverse = total.map(|total| if total == 0.0 { 0.0 } else { total.recip() });
        output[t].store(sum.zip(&inverse, |sum, inverse| T::from_sum(sum * inverse)));
    })
}
